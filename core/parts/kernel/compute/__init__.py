"""The loops that compute kernel values."""
