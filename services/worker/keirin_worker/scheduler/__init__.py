"""All that decides what runs next. It loads no torch."""
