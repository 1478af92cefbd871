"""What Keirin's own processes stand on: the broker, the embedded stack, logging and process handling."""
