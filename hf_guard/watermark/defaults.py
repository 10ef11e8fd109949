"""The defaults that Python and the commands share. This imports nothing, so that `--help` stays quick."""

SCHEME = "ginsew"
ALPHA = 0.01
PROBE_TOKENS = 32
"""The length of each answer that a suspect is asked for."""
USE_LOGITS = True
SEED = 0
CATER_ORDER = 1
CATER_SHIFT = 1.0
DRW_TARGET_LABEL = 0
