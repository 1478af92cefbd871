"""What there is to know of a model beyond its scores. It is worked out once, when the model is packed."""
