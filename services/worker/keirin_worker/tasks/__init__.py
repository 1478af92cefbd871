"""The five tasks. Each loads what it needs, calls the code that does the work, and commits."""
