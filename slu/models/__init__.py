"""The neural networks (front end, trunk and heads) and their export to ONNX."""
