"""Was that model distilled from mine?"""
