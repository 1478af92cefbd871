"""What users call from Python: `fit`, and the client of a server."""
