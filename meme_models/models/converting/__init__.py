"""Turn the default model's encoders into 8-bit networks for ONNX Runtime, from the same weights."""
