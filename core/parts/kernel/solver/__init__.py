"""The SMO solver. docs/solver.md has the mathematics."""
