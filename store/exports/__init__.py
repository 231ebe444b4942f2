"""A model in forms that other systems can run: SQL, ONNX and a scorecard."""
