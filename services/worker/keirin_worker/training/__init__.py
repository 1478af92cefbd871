"""Training: the learner that a chunk drives, and its loop, optimisers and schedules."""
