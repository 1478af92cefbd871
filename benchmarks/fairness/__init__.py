"""What one owner's load costs another. See docs/benchmarks.md."""
