"""Faults struck at real processes in the middle of a race. docs/guide/faults.md says what must come of each."""
