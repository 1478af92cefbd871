"""Tables: reading files, column kinds, labels, splits and encoders. Nothing here loads torch."""
