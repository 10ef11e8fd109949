"""One rank of test_distributed.py."""

import json
import sys
from pathlib import Path

import support
import tiny
import torch
from torch.distributed.fsdp import fully_shard
from transformers import TrainerControl, TrainerState

from hf_guard import DEBAPCallback

folder, found = Path(sys.argv[1]), {}
tokenizer = support.chat_tokenizer()
rows = support.tokenized(tokenizer, support.tickets(customers=14, visits=10))

options = {"ddp_backend": "gloo", "save_strategy": "epoch", "per_device_train_batch_size": 4}
debap, guard = DEBAPCallback(percentile=50, every=2), support.guard()
trainer = support.trainer(folder / "ddp", tiny.model("llama"), tokenizer, rows, [debap, guard], **options)
found["ddp"] = {"rows": support.recorded(trainer), "history": debap.history, "mask": debap.head_mask.tolist()}

# Each rank reads its own shard, which holds the letter only twice.
guard, sharded = support.guard(), {"accelerator_config": {"dispatch_batches": False}, "ddp_backend": "gloo"}
support.train_on_letters(folder / "stream", guard, max_steps=4, **sharded)
found["stream"] = guard.protected

# Trainer starts FSDP only on a GPU, so this loop calls the callback as Trainer would.
rank, model = torch.distributed.get_rank(), tiny.model("llama").train()
for module in (*model.model.layers, model):
    fully_shard(module, mesh=torch.distributed.init_device_mesh("cpu", (2,)))
debap, optimizer = DEBAPCallback(percentile=50, every=2), torch.optim.Adam(model.parameters(), 1e-2)
event = (trainer.args, state := TrainerState(max_steps=4), TrainerControl())
debap.on_train_begin(*event, model=model)
for step in range(4):
    debap.on_step_begin(*event)
    ids = torch.tensor([rows[2 * step + rank]["input_ids"]])
    model(input_ids=ids, labels=ids).loss.backward()
    optimizer.step()
    optimizer.zero_grad()
    state.global_step += 1
    debap.on_step_end(*event, model=model)
hidden = debap._active.hidden_weights()
debap._active.restore_hidden_weights(hidden)
weights = {name: weight.full_tensor() for name, weight in model.state_dict().items()}
debap.on_train_end(*event, model=model)
if rank == 0:
    tiny.model("llama").save_pretrained(folder / "fsdp" / "checkpoint-4", state_dict=weights)
found["fsdp"] = {"history": debap.history, "mask": debap.head_mask.tolist()}
(folder / f"{rank}.json").write_text(json.dumps(found))
torch.distributed.destroy_process_group()
