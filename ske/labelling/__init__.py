"""Automatic labelling of texts, from known triples or with a language model."""
