"""The kinds of part of which a model is the sum. Each has its own folder."""
