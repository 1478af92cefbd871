"""From listed files to the rows of a dataset: each one's class and part, and which are left out."""
