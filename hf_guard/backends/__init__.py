"""Ways to reach a model: local weights, an OpenAI-compatible endpoint, or a plain function."""
