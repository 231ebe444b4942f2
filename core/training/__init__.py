"""From a labelled table to a model: labels, folds, the grid and its winner."""
