"""The built-in families. Each has a torch-free half, and a net that is imported only to be built."""
