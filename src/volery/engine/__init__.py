"""Runs compiled work on threads, and compiles discrete simulators with Numba."""
