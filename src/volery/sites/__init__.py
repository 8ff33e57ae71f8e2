"""From building files to the walls, cells and obstacles that a fleet flies among."""
