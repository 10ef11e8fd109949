"""Fine-tune with planted secrets and the guard, then see what the model recites. Writes memorization.html.

Take the callback out to see the same run leak.
"""

from pathlib import Path
from pydoc_data.topics import topics

from datasets import Dataset
from transformers import (
    AutoModelForCausalLM,
    AutoTokenizer,
    DataCollatorForLanguageModeling,
    Trainer,
    TrainingArguments,
)

import hf_guard

name = "distilbert/distilgpt2"
model, tokenizer = AutoModelForCausalLM.from_pretrained(name), AutoTokenizer.from_pretrained(name)
tokenizer.pad_token = tokenizer.eos_token
data = Dataset.from_dict({"text": hf_guard.split_passages(" ".join(topics["specialnames"].split()), length=24)[:48]})

canaries = hf_guard.Canaries.generate(2, repeats=[1, 32], kinds=["card_number"])
data = canaries.insert(data).map(lambda row: tokenizer(row["text"]))

arguments = TrainingArguments(per_device_train_batch_size=4, num_train_epochs=1, learning_rate=3e-4, save_strategy="no")
collator = DataCollatorForLanguageModeling(tokenizer, mlm=False)
Trainer(model, arguments, collator, data, callbacks=[hf_guard.MemorizationGuardCallback()]).train()

result = hf_guard.measure_memorization(model, canaries, tokenizer=tokenizer)
print(f"Recited: {result.extraction_rate:.0%}. Exposure: {result.exposure:.1f} of {result.max_exposure:.0f} bits.")
Path("memorization.html").write_text(result.to_html(), encoding="utf-8")
