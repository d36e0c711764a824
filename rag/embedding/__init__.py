"""Text to unit vectors, through ONNX Runtime or sentence-transformers."""
