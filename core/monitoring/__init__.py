"""Monitoring: comparing scored rows with the training rows, and deciding whether a run may be published."""
