"""A model: a fitted predictor, and the policy that turns its margins into decisions."""
