"""Kernel values, as fast as the CPU gives them: compiled loops, and how rows are packed for them."""
