"""The HTTP API. It stores rows and blobs and sends ids; it parses no table and loads no torch."""
