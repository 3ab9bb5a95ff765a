"""Segmentation, tokenization, batching, and alignment of entities to character spans."""
