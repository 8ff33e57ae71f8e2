"""Evolve controllers for drone swarms, prove them, and put them on real drones."""

import lazy_loader

# Each name in __init__.pyi is imported on first use, so that the command line starts at once.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
