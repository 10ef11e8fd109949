"""The `evaluate` library and the Hugging Face Hub."""
