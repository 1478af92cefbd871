"""Faults struck at real processes in the middle of a race. docs/faults.md says what must come of each."""
