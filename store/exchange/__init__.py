"""Where users' rows come from, and where their scores go."""
