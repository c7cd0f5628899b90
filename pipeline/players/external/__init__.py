"""Other people's players: Python bots, ONNX files, torch state dicts and tables."""
