"""The contenders other than Keirin. Each runs in an environment of its own, and imports nothing of Keirin."""
