"""Tells running out of memory from other errors, without loading torch."""

OUT_OF_MEMORY = "out of memory"

_WORDS = (OUT_OF_MEMORY, "can't allocate memory", "ALLOC_FAILED", "bad_alloc")


def is_out_of_memory(error: BaseException) -> bool:
    if isinstance(error, MemoryError) or type(error).__name__ == "OutOfMemoryError":
        return True
    return isinstance(error, RuntimeError) and any(words in str(error) for words in _WORDS)
