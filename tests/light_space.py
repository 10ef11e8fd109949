"""Start the Space with a two-layer model, from the folder given, wherever a test's result needs no pretrained one."""

import sys

import tiny

import hf_guard

sys.path.insert(0, str(tiny.ROOT / "spaces"))
import app
import memorization_tab

folder, score_decop = sys.argv[1], hf_guard.score_decop
memorization_tab.MODEL = folder
hf_guard.score_decop = lambda _, texts, paraphrases, tokenizer: score_decop(folder, texts, paraphrases)
app.launch()
