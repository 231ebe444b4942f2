"""All that knows of Celery: the broker and its transports, a worker's processes, and Flower."""
