"""Training and searching. Training is a search with one candidate."""
