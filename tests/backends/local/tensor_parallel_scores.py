"""Run by test_placement.py: what each of two processes reads from a model that is split between them."""

import gc
import json
import os
import sys
from pathlib import Path

import torch
from transformers import LlamaForCausalLM
from transformers.distributed import DistributedConfig

from hf_guard import score_tokens

gc.freeze()  # or each process would walk through the libraries again and again
child = os.fork()  # after the imports, which take most of the time
os.environ["RANK"] = os.environ["LOCAL_RANK"] = "0" if child else "1"
folder = Path(sys.argv[1])
model = LlamaForCausalLM.from_pretrained(folder, distributed_config=DistributedConfig(tp_size=2))
found = score_tokens(model, sys.argv[2])
(folder / f"{torch.distributed.get_rank()}.json").write_text(json.dumps(found.to_dict()))
torch.distributed.destroy_process_group()
if child:
    sys.exit(os.waitstatus_to_exitcode(os.wait()[1]))
