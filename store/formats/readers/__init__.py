"""One reader for each format. Each gives a user's rows as batches of the user's own text."""
