"""Learns the portfolio for tables from recorded trials. See benchmarks/README.md."""
