"""The ground station for Crazyflies that run the exported app."""
