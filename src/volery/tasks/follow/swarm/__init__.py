"""Controllers that hear every drone in reach."""
