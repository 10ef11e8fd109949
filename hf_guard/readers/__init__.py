"""Documents and tables, read alike for the command line, the Space and Python."""
