"""DEBAP on a vision transformer: top-1 accuracy, and how many deliberately wrong labels it recalls.

With no arguments, a small ViT trains from scratch on scikit-learn's digits. For the paper's setting:
    --dataset uoft-cs/cifar100 --image-column img --label-column fine_label --model google/vit-base-patch16-224
"""

import numpy as np
import torch
from common import RESULTS, parser, saved
from datasets import Dataset, load_dataset
from memorization import callback_for
from sklearn.datasets import load_digits
from transformers import (
    AutoModelForImageClassification,
    Trainer,
    TrainingArguments,
    ViTConfig,
    ViTForImageClassification,
    ViTImageProcessorPil,
)

MISLABELLED = 0.05
SMALL = {"hidden_size": 64, "intermediate_size": 128, "num_hidden_layers": 4, "num_attention_heads": 8}


def images(chosen):
    """Rows of `image` and `label`, and the function that turns images into pixels."""
    if chosen.dataset is None:
        digits = load_digits()
        data = Dataset.from_dict({"image": digits.images[:, None] / 8 - 1, "label": digits.target})
        return data, torch.tensor
    data = load_dataset(chosen.dataset, split="train").select_columns([chosen.image_column, chosen.label_column])
    processor = ViTImageProcessorPil.from_pretrained(chosen.model)
    names = {chosen.image_column: "image", chosen.label_column: "label"}
    data = data.rename_columns({old: new for old, new in names.items() if old != new})
    return data, lambda batch: processor([image.convert("RGB") for image in batch], return_tensors="pt").pixel_values


def run(chosen, arm, seed):
    data, pixels = images(chosen)
    classes, draw = max(data["label"]) + 1, np.random.default_rng(seed)
    train, test = data.train_test_split(0.2, seed=seed, keep_in_memory=True).values()
    labels, wrong = np.array(train["label"]), draw.choice(len(train), round(MISLABELLED * len(train)), replace=False)
    labels[wrong] = (labels[wrong] + draw.integers(1, classes, len(wrong))) % classes
    train = train.remove_columns("label").add_column("label", labels)
    torch.manual_seed(seed)
    if chosen.dataset is None:
        config = ViTConfig(image_size=8, patch_size=4, num_channels=1, num_labels=classes, **SMALL)
        model, schedule = ViTForImageClassification(config), {"learning_rate": 2e-3, "num_train_epochs": 30}
    else:
        head = {"num_labels": classes, "ignore_mismatched_sizes": True}
        model, schedule = (
            AutoModelForImageClassification.from_pretrained(chosen.model, **head),
            {"num_train_epochs": 10},
        )

    def collate(rows):
        return {"pixel_values": pixels([r["image"] for r in rows]), "labels": torch.tensor([r["label"] for r in rows])}

    quiet = {"save_strategy": "no", "logging_strategy": "no", "disable_tqdm": True, "remove_unused_columns": False}
    arguments = TrainingArguments(RESULTS / "trainer", per_device_train_batch_size=64, seed=seed, **schedule, **quiet)
    callback = callback_for(arm, seed)
    trainer = Trainer(model, arguments, collate, train, callbacks=[callback] if callback else [])
    trainer.train()
    found = {"top_1": trainer.predict(test), "wrong_labels_recalled": trainer.predict(train.select(wrong))}
    return {name: float(np.mean(out.predictions.argmax(1) == out.label_ids)) for name, out in found.items()}


if __name__ == "__main__":
    arguments = parser(__doc__, wikitext=False)
    arguments.add_argument("--dataset", help="a Hub id or a folder of images")
    arguments.add_argument("--image-column", default="image")
    arguments.add_argument("--label-column", default="label")
    arguments.add_argument("--model", default="google/vit-base-patch16-224", help="a pretrained ViT, with --dataset")
    chosen = arguments.parse_args()
    name = (chosen.dataset or "digits").replace("/", "-")
    for arm in ("none", "debap-90", "random-heads"):
        for seed in (1, 2, 3):
            saved(f"images/{name}-{arm}-{seed}", lambda arm=arm, seed=seed: run(chosen, arm, seed))
