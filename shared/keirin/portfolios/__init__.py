"""The definitions that race when a job lists none. Beside the families' own folders, only these name a family."""

DEFAULT_FAMILY = {
    "table": "mlp",
    "images": "convnet",
    "audio": "mel_convnet",
    "files": "byte_convnet",
}  # by the kind of dataset


def searched_family(kind: str, *, is_monotone: bool) -> str:
    return "trees" if is_monotone else DEFAULT_FAMILY[kind]
