"""The text that the language models' samples are made of."""

import numpy as np
import transformers

from .recipe import Inputs, Samples

ONE_SENTENCE = ["The film is a small and charming surprise."]
# Of different lengths, so that the attention mask has padding to hide.
TWO_SENTENCES = [
    "After two slow hours, nobody in the audience still cared who had stolen the painting.",
    "The train to the coast leaves early on Sunday morning, so pack tonight.",
]


def tokenized_samples(source: str) -> Samples:
    """Everything that the model's tokenizer gives, padded on the right."""
    tokenizer = transformers.AutoTokenizer.from_pretrained(source)
    if tokenizer.pad_token is None:
        tokenizer.pad_token = tokenizer.eos_token

    def tokenize(sentences: list[str]) -> Inputs:
        return {name: np.array(rows, np.int64) for name, rows in tokenizer(sentences, padding=True).items()}

    return Samples(tokenize(ONE_SENTENCE), tokenize(TWO_SENTENCES))
