"""Controllers whose genome evolution chooses."""
