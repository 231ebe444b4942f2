"""A model as a sum of parts: the candidates, their mixing, and the blend that results."""
