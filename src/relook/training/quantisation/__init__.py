"""Exporting encoders in 8-bit integers, for ONNX Runtime on a CPU."""
