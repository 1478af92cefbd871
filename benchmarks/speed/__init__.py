"""How fast Keirin gets to a good model, beside its peers. See docs/speed.md."""
