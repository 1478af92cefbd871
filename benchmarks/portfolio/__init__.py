"""Learns the portfolio for tables from recorded trials. See docs/benchmarks.md."""
