"""Start the Space with light stand-ins wherever a test's result needs no pretrained model.

The arguments are a two-layer model's folder, and a folder of switches. While its file "hold" exists, a text that starts
with "Hold" is held up. While "refuse" does, no model loads. While "restarted" does, the Space has other keys.
"""

import itertools
import re
import sys
from collections import defaultdict
from pathlib import Path


def find_names(texts):
    """Stands in for the scan's detector."""
    names = re.compile(r"\b(Jane|Anna|Ben|Carla|Omar|Ruth)\b( [A-Z][a-z]+)?|王小明")
    return [[(*name.span(), "name") for name in names.finditer(text)] for text in texts]


def main(model_folder, switches):
    hold, refuse, restarted = (Path(switches, name) for name in ("hold", "refuse", "restarted"))
    sys.path.insert(0, str(Path(__file__).parents[1] / "spaces"))
    import app

    # isort: split
    import help_desk
    import models
    import torch
    import training_data_tab
    import transformers
    import watermark_tab

    import hf_guard

    help_desk.MODEL = training_data_tab.DECOP_MODEL = training_data_tab.REWORDING_MODEL = model_folder
    help_desk.DETECTOR = find_names
    watermark_tab.load = lambda _: models.load(model_folder)
    watermark_tab.ANSWERS = 64  # few of its tokens are words
    hf_guard.paraphrase = lambda _, texts, **__: [[f"{start} {texts[0]}" for start in ("Well,", "Now,", "So,")]]

    # The same keys and samples in every run, and still another key for each visitor.
    visitors = defaultdict(itertools.count().__next__)
    hf_guard.WatermarkKey.for_customer = lambda key, name: key.with_secret(
        f"visitor {visitors[name, restarted.exists()]}"
    )
    write, examine = watermark_tab.write, training_data_tab.examine

    def seeded_write(*arguments):
        torch.manual_seed(0)
        return write(*arguments)

    def held_examine(run, text, *others):
        while text.startswith("Hold") and hold.exists():
            run.say("Held up", pause=0.05)
        if text.startswith("Break"):
            raise RuntimeError("A fault of ours.")
        return examine(run, text, *others)

    def unless_refused(load):
        def refusing(*arguments, **options):
            if refuse.exists():
                raise OSError("403 Forbidden")
            return load(*arguments, **options)

        return refusing

    transformers.AutoTokenizer.from_pretrained = unless_refused(transformers.AutoTokenizer.from_pretrained)
    training_data_tab.load = unless_refused(models.load)
    watermark_tab.write, training_data_tab.examine = seeded_write, held_examine
    app.launch()


if __name__ == "__main__":
    main(*sys.argv[1:])
