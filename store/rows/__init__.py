"""Reading a file's cells as rows for training or scoring, and writing out the scores."""
