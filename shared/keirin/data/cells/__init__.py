"""A table's text cells, and the numbers, dates, categories and n-grams that they are read as."""
