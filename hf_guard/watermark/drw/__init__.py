"""DRW (Zhao et al., Findings of EMNLP 2022): a keyed sinusoid of the input moves a classifier's probabilities."""
