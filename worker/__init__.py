"""The Celery app, the scheduler, and how each kind of job is cut into tasks."""
