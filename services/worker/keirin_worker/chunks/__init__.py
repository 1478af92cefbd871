"""Runs a chunk with a family's learner, and commits what came of it."""
