"""The routes under /v1. Each parses, calls one function and answers."""
