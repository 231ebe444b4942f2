"""Rows as typed columns, and what is made of them before a fit: features, labels and folds."""
