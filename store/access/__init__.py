"""API keys, logins, and the limits on the places that a remote caller may name."""
