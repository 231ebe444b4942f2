"""The model registry: versions, the aliases that point at them, and who uses those."""
