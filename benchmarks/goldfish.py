"""The goldfish loss (Hans et al., NeurIPS 2024), as a baseline."""

import zlib

import torch

CONTEXT, ONE_IN = 4, 4


def goldfish_labels(ids, labels):
    """Leaves one token in four out of the loss, by a hash of the four tokens before it."""
    dropped = [
        [at >= CONTEXT and zlib.crc32(str(row[at - CONTEXT : at]).encode()) % ONE_IN == 0 for at in range(len(row))]
        for row in ids.tolist()
    ]
    return labels.masked_fill(torch.tensor(dropped), -100)
