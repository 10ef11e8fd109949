"""The Space's watermark examples, as many visitors would see them: each visit has a key of its own."""

import sys
from collections import Counter
from functools import partial
from pathlib import Path
from types import SimpleNamespace

from common import parser, saved
from transformers import set_seed

from hf_guard import watermark_text

sys.path.append(str(Path(__file__).parents[1] / "spaces"))
import watermark_tab as tab

KEYS, KEYS_THAT_WRITE = 200, 8
VISITS = [SimpleNamespace(visitor=f"visitor {number}", say=lambda *_, **__: None) for number in range(KEYS)]


def verdicts(texts, keys):
    return Counter(tab.detect(text, key).verdict for text, key in zip(texts, keys, strict=True))


def ginsew(prompt):
    set_seed(0)
    keys = [tab.ginsew_key(visit).with_secret(f"{prompt} {visit.visitor}") for visit in VISITS]
    marked = [tab.write(VISITS[0], prompt, key) for key in keys[:KEYS_THAT_WRITE]]
    unmarked = tab.write(VISITS[0], prompt)
    return {"marked": verdicts(marked, keys[:KEYS_THAT_WRITE]), "unmarked": verdicts([unmarked] * KEYS, keys)}


def cater():
    fitted = tab.cater_key(VISITS[0])
    keys = [fitted.with_secret(visit.visitor) for visit in VISITS]
    marked = [watermark_text(tab.NEWSLETTER, key) for key in keys]
    return {"marked": verdicts(marked, keys), "unmarked": verdicts([tab.NEWSLETTER] * KEYS, keys)}


if __name__ == "__main__":
    parser(__doc__, wikitext=False).parse_args()
    for name, prompt in tab.PROMPTS.items():
        saved(f"space/ginsew-{name.lower().replace(' ', '-')}", partial(ginsew, prompt))
    saved("space/cater-a-village-newsletter", cater)
