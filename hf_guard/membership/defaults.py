"""The defaults that Python and the commands share. It imports nothing, so `--help` can show them."""

DEFAULT_METHOD = "min_k_prob"
DEFAULT_METHOD_WITH_REFERENCE = "trimmed_reference"
DEFAULT_ALPHA = 0.05
DEFAULT_K = 0.2
DEFAULT_PASSAGE_LENGTH = 128
DEFAULT_MAX_PASSAGES = 30
DEFAULT_PREFIX_TOKENS = 50
DEFAULT_PERMUTATIONS = 24
