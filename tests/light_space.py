"""Start the Space with a two-layer model, from the folder given, wherever a test's result needs no pretrained one."""

import sys

import tiny

import hf_guard

sys.path.insert(0, str(tiny.ROOT / "spaces"))
import app
import help_desk
import training_data_tab

help_desk.MODEL = training_data_tab.DECOP_MODEL = sys.argv[1]
hf_guard.paraphrase = lambda _, texts, **__: [[f"{start} {texts[0]}" for start in ("Well,", "Now,", "So,")]]
app.launch()
