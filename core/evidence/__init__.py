"""Validation evidence: the metrics, curves and checks that show how good a model is, and how certainly."""
