"""The definitions that race when a job lists none. Beside the families' own folders, only these name a family."""

DEFAULT_FAMILY = {"table": "mlp", "images": "convnet", "files": "byte_convnet"}  # by the kind of dataset
