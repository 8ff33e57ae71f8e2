"""Obstacles: their shapes, a scenario's world of them, and how a drone senses it."""
