"""A model: a fitted machine, and the policy that turns its margins into decisions."""
