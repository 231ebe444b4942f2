"""The scikit-learn estimators. They run in the caller's process, with no database or broker."""
