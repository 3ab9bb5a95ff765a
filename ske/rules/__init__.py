"""Editable rules that post-process voted triples. Loading a rule file runs no code."""
