"""The recipe: from prepared rows to a model. A driver runs its steps, in tasks or in one process."""
