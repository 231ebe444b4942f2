"""Scheduled scoring as rows: schedules, their runs, and alerts."""
