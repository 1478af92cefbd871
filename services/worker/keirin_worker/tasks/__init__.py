"""A file for each Celery task. Each loads what it needs, calls the code that does the work, and commits."""
