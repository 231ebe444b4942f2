"""Who may call, and which places they may name."""
