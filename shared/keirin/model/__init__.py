"""The model bundle: a winner, packed with all that is needed to predict from raw rows."""
