"""Scoring a file, and accounting for its scores afterwards."""
