"""The error of Keirin's models beside that of its peers, on the same splits. See benchmarks/README.md."""
