"""Between the cells of a file and a model: rows in for training or scoring, and scores out."""
