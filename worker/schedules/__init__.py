"""Scheduled scoring: from a slot, to its file, to a job, to its output or an alert."""
