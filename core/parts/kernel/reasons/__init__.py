"""Which columns pushed each row toward its prediction, as Shapley values of its margin."""
