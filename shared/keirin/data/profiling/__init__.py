"""Understanding a training table: its label, its task, and each column's kind and role."""
