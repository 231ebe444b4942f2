"""Support vector machines as a service."""
