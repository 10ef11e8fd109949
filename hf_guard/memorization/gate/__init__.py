"""What a trained model has kept of its private data."""
