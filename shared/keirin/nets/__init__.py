"""What all families of PyTorch nets share."""
