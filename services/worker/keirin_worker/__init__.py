"""The Celery workers: they prepare datasets, schedule races, train, pack models and predict."""
