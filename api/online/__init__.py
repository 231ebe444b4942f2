"""Online scoring."""
