"""Alembic revisions, numbered 0001, 0002, … A released one never changes."""
