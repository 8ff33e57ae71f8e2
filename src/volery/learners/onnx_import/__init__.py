"""From an ONNX file to an `ImportedNetwork` and its genes."""
