"""How quickly a model of trees answers: over HTTP, in Python and in bulk. See benchmarks/README.md."""
