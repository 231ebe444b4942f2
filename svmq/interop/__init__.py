"""What the client and the estimators share: a Python caller's data and options, and frames of results."""
