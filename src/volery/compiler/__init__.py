"""Turns equations into fast code: LLVM, CUDA and C. Knows nothing of drones."""
