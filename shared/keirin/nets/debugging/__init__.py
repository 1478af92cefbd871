"""What `debug: true` adds to a net's training. It only reads, so the weights are the same without it."""
