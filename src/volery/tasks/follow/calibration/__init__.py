"""Fits the task's settings to a recorded flight."""
