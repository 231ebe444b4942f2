"""All the code that uses Celery: the broker and its transports, a worker's processes, and Flower."""
