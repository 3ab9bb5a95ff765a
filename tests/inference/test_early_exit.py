from pathlib import Path

import toy

from ske import Sentence, load, read_sentences


def test_extraction_equals_run_with_vote_overrides_and_vote_dependent_rules(ske, project, divisive):
    strict = f'base = "toy"\n[vote]\nprobability = {divisive}\n'
    overrides = (
        'without = [2]\npredicates."作者" = { n = 1, probability = 0.1, log_likelihood = -4 }'
    )
    rules = "kind = 'single'\npredicates = ['主演']", "kind = 'rescue'\nvotes = 1"
    Path("rules").mkdir()
    tables = (f"[[rule]]\nname = '{index}'\n{rule}\n" for index, rule in enumerate(rules))
    Path("rules/mine.toml").write_text("".join(tables), encoding="utf-8")
    texts = [
        item.text[shift:] + item.text[:shift] for item in toy.sentences(100, 0) for shift in (0, 3)
    ]
    toy.write(Path("data/test.json"), list(map(Sentence, texts)))
    for recipe in (strict, strict + overrides):
        Path("own.toml").write_text(recipe, encoding="utf-8")
        ske("run", "--recipe", "own.toml", "--run", "run")
        stored = list(read_sentences("run/predictions/test.json"))
        assert list(map(toy.facts, load("run").extract(texts))) == list(map(toy.facts, stored))
        ske("vote", "--run", "run")  # reads the stored votes, with their rejected triples
        assert list(read_sentences("run/predictions/test.json")) == stored
        assert any(triple.rule == "1" for item in stored for triple in item.triples)
