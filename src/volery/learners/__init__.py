"""Joins tasks to other people's learners: Gymnasium, PettingZoo and ONNX. It knows no task."""
