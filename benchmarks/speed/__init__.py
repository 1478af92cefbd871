"""How fast Keirin gets to a good model, beside its peers. See benchmarks/README.md."""
