"""What one owner's load costs another. See benchmarks/README.md."""
