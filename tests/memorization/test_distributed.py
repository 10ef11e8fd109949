import json
from pathlib import Path

import pytest
import support
from loopback import two_processes
from tiny import live_heads
from transformers import AutoModelForCausalLM


@pytest.mark.slow
def test_two_ranks_hold_one_mask_draw_their_own_stand_ins_and_survey_all_shards(tmp_path):
    two_processes(Path(__file__).with_name("two_ranks.py"), tmp_path)
    first, second = (json.loads((tmp_path / f"{rank}.json").read_text()) for rank in (0, 1))
    for mode in ("ddp", "fsdp"):
        assert first[mode]["history"] == second[mode]["history"]
        saved = live_heads(AutoModelForCausalLM.from_pretrained(tmp_path / mode / "checkpoint-4"))
        assert saved.tolist() == first[mode]["mask"]
        assert saved.sum() == 4
    trained = [targets for rank in (first, second) for _, targets in rank["ddp"]["rows"]]
    stand_ins = {text.rpartition(" ")[2].rstrip(".") for text in trained}
    assert len(trained) == len(stand_ins - {row["phone"] for row in support.tickets(customers=14, visits=10)}) == 32

    support.train_on_letters(tmp_path / "alone", alone := support.guard(), max_steps=8)
    assert first["stream"]["passage"] + second["stream"]["passage"] == alone.protected["passage"] > 0
