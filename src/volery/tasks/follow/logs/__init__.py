"""Flight logs as their makers write them, brought to Volery's units and frames."""
