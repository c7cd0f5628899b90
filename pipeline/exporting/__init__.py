"""A net as an ONNX file and a JavaScript module, each with its own certificate."""
