"""Made-up values that take the place of private ones."""
