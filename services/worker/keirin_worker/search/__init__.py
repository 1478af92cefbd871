"""The samplers and the scores of a search. They know nothing of the store."""
