"""A model for other programs: as one ONNX graph, or as a folder for MLflow."""
