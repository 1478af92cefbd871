"""Keirin as its users meet it: real commands, real workers and real sockets."""
