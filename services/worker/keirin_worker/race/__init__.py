"""The rules of a race and the built-in policies. Pure: no I/O, no clock, no torch."""
