"""The files in folders, zips and tars, within limits. `sources` and `write_tar` load no NumPy."""
