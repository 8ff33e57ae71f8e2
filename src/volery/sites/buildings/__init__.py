"""Building files of every format, read into one model of walls and blocks."""
