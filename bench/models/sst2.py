"""The sentences of SST-2 under $GRAFT_DATA/text, as the inputs of a text encoder."""

from pathlib import Path
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from .data import DATA

Split = Literal["calibration", "validation"]


def sst2_file(split: Split) -> Path:
    return DATA / "text" / f"sst2-{split}.tsv"


def load_sst2(split: Split, source: str) -> tuple[list[dict[str, NDArray[np.int64]]], NDArray[np.int64]]:
    """One unpadded run for each sentence, from the tokenizer of the model `source`, and the labels."""
    from transformers import AutoTokenizer  # Slow to import, and few benchmarks need it.

    tokenizer = AutoTokenizer.from_pretrained(source)
    rows = [line.split("\t") for line in sst2_file(split).read_text().splitlines()[1:]]
    runs = [{name: np.array([ids], np.int64) for name, ids in tokenizer(row[1]).items()} for row in rows]
    return runs, np.array([int(row[0]) for row in rows], np.int64)
