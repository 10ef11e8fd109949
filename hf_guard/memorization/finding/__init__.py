"""Which parts of some training data are private. The scan and the guard share these rules."""
