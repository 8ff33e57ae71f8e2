"""The task interface, and tasks that are written as one drone's equations."""
