"""Shrinks a language model, such as SmolLM2, to 4 bits, and continues a prompt with the likeliest tokens.

    python generate_text.py model.onnx tokenizer.json "The capital of France is"

The 4-bit model is kept beside the original, for the next time. It needs tokenizers 1.0 or later.
"""

import sys
from pathlib import Path

import graft
from tokenizers import Tokenizer

NEW_TOKENS = 32


def main(model_path: str, tokenizer_path: str, prompt: str) -> None:
    small = Path(model_path).with_suffix(".int4.onnx")
    if not small.exists():
        graft.quantize(model_path, bits=4, block=32).model.save(small)

    tokenizer = Tokenizer.from_file(tokenizer_path).compile()
    tokens = tokenizer.encode(prompt).ids
    decoder = graft.DecoderSession(small)
    for _ in range(NEW_TOKENS):
        logits = decoder.feed(tokens[len(decoder) :])
        tokens.append(int(logits.argmax()))
    print(tokenizer.decode(tokens))


if __name__ == "__main__":
    main(*sys.argv[1:])
