"""Run BERT-base at batch size 1: a lower bound on the time of any unbatched peer."""

import argparse
from pathlib import Path

import torch
from transformers import AutoModel, AutoTokenizer


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model")
    parser.add_argument("texts", type=Path)
    arguments = parser.parse_args()
    tokenizer, model = (
        auto_class.from_pretrained(arguments.model) for auto_class in (AutoTokenizer, AutoModel)
    )
    with torch.inference_mode():
        for text in arguments.texts.read_text(encoding="utf-8").splitlines():
            model(**tokenizer(text, truncation=True, return_tensors="pt"))


if __name__ == "__main__":
    main()
