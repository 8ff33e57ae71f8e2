"""Drones fly to their goals among pillars."""
