"""DRW (Zhao et al., Findings of EMNLP 2022): a keyed signal of the input moves a classifier's probabilities."""
