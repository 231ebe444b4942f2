"""What the API and its client must agree on: how errors travel, and how bodies are encrypted."""
