"""What every neural network here needs: a device, an export to ONNX, and a way to run that."""
