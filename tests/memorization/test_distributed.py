import json
from pathlib import Path

import pytest
from loopback import two_processes
from test_debap import live_heads
from transformers import AutoModelForCausalLM


@pytest.mark.slow
def test_two_ranks_hold_one_mask_and_one_table(tmp_path):
    two_processes(Path(__file__).with_name("two_ranks.py"), tmp_path)
    first, second = (json.loads((tmp_path / f"{rank}.json").read_text()) for rank in (0, 1))
    for mode in ("ddp", "fsdp"):
        assert first[mode]["history"] == second[mode]["history"]
        saved = live_heads(AutoModelForCausalLM.from_pretrained(tmp_path / mode / "checkpoint-4"))
        assert saved.tolist() == first[mode]["mask"]
        assert saved.sum() == 4
    # Of the 32 copies of the 8 tokens, one alone is trained on.
    assert first["ddp"]["dropped"] + second["ddp"]["dropped"] == pytest.approx(31 * 8, abs=3)
