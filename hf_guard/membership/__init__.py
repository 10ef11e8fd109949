"""Was this text in that model's training data?"""
