"""The learner of nets, and its batches, gradients, optimisers and schedules."""
