"""Runs a user's own training function: the `Run` that it is given, its state, and the process that it runs in."""
