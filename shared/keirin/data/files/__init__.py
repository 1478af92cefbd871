"""Reading folders and archives of images, or of any files. `sources` and `packing` need only the standard library."""
