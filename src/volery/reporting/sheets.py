from volery.reporting.tables import TextTable as Sheet  # noqa: F401
