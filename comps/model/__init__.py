"""The trained model as it answers: ONNX graphs and plain arrays, with no torch."""
