"""External players: Python bots, ONNX files, torch state dicts and tables."""
