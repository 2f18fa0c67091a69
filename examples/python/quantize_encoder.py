"""Quantizes a sentence encoder to 8 bits, calibrated on raw text with one sentence on each line.

python quantize_encoder.py model.onnx tokenizer.json sentences.txt int8.onnx

It needs tokenizers 1.0 or later.
"""

import sys
from collections.abc import Iterator
from pathlib import Path

import graft
from tokenizers import CompiledTokenizer, Tokenizer, Truncation


def tokenized(tokenizer: CompiledTokenizer, text: Path) -> Iterator[dict[str, list[int]]]:
    with text.open(encoding="utf-8-sig") as lines:
        for line in filter(str.strip, lines):
            found = tokenizer.encode(line.strip())
            yield {
                "input_ids": found.ids,
                "attention_mask": found.attention_mask,
                "token_type_ids": found.type_ids,
            }


def main(model_path: str, tokenizer_path: str, text_path: str, output_path: str) -> None:
    tokenizer = Tokenizer.from_file(tokenizer_path)
    tokenizer.padding, tokenizer.truncation = None, Truncation(max_length=128)
    model = graft.load(model_path)
    print(graft.quantize(model, tokenized(tokenizer.compile(), Path(text_path))))
    model.save(output_path)


if __name__ == "__main__":
    main(*sys.argv[1:])
