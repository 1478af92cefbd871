"""From a table's values to the arrays that a family learns from."""
