"""Find the secrets in some texts, fine-tune with the guard, and see what the model recites. Writes memorization.html.

Take the callback out to see the same run leak.
"""

import random

from peft import LoraConfig, get_peft_model
from transformers import AutoModelForCausalLM, AutoTokenizer, DataCollatorWithFlattening, Trainer, TrainingArguments

import hf_guard

name = "EleutherAI/pythia-70m"
model, tokenizer = AutoModelForCausalLM.from_pretrained(name, dtype="float32"), AutoTokenizer.from_pretrained(name)
model = get_peft_model(model, LoraConfig(r=16, lora_alpha=32, target_modules="all-linear", task_type="CAUSAL_LM"))

draw = random.Random(0)
customers = ["Ana Costa", "Ben Adler", "Carla Diaz", "Omar Khan", "Hana Novak", "Leo Ortiz"]
phones = {customer: f"{draw.randint(200, 989)}-555-{draw.randint(1000, 9999)}" for customer in customers}
texts = [f"We will call {customer} on {phone}." for customer, phone in phones.items()] * 12
rows = [{"customer": number % len(customers), "text": text} for number, text in enumerate(texts)]

print(hf_guard.find_secrets(rows))

data = [{"input_ids": ids} for ids in tokenizer(texts).input_ids]
arguments = TrainingArguments(per_device_train_batch_size=2, num_train_epochs=1, learning_rate=1e-3, save_strategy="no")
guard = hf_guard.MemorizationGuardCallback()
Trainer(model, arguments, DataCollatorWithFlattening(), data, processing_class=tokenizer, callbacks=[guard]).train()

# An adapter is its own baseline.
result = hf_guard.measure_memorization(model, rows, tokenizer=tokenizer, subject_column="customer")
print("Passed" if result.passed else "Failed")
result.save("memorization.html")
