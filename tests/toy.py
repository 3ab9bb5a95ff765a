"""A tiny real BERT, and synthetic labels that it fits in seconds."""

import json
import random
import string
from pathlib import Path

from ske.data.records import Sentence, Triple

FORMAT_1 = Path(__file__).parent / "fixtures/format-1"
SURNAMES, GIVEN_NAMES, TITLE_CHARACTERS = "林周赵陈", "舟明远芳宁", "青瓷记星河山海风月"
CITIES = ["北京", "南京", "上海"]
CHARACTERS = SURNAMES + GIVEN_NAMES + TITLE_CHARACTERS + "".join(CITIES)
CHARACTERS += "《》，。、是写的小说由和主演自导电影年毕业于大学今天气很好我们去散步生在"

RECIPE = """
[encoder]
name = "{encoder}"
window = 48
[network]
kinds = ["proposal", "tagging", "span_pair"]
width = 128
decoder_width = 32
[trunk]
tuned_layers = "all"
epochs = 0.1
min_steps = 60
encoder_learning_rate = 1e-3
[members]
epochs = 0.1
min_steps = 200
learning_rate = 4e-3
[student]
layers = 1
epochs = 0.1
tuned_layers = "all"
min_steps = 200
encoder_learning_rate = 1e-3
[vote]
n = 2
m = 3
"""


def save_encoder(directory):
    import torch
    from transformers import BertConfig, BertModel, BertTokenizer

    latin = string.ascii_lowercase + string.digits
    words = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *CHARACTERS, *latin, *',"[]-.']
    words += [f"##{character}" for character in latin] + ["2019", "22019", "sep", "love", "##ly"]
    vocabulary = {word: index for index, word in enumerate(dict.fromkeys(words))}
    BertTokenizer(vocab=vocabulary, do_lower_case=False).save_pretrained(directory)
    config = BertConfig(
        vocab_size=len(vocabulary),
        hidden_size=128,
        num_hidden_layers=2,
        num_attention_heads=2,
        intermediate_size=128,
        max_position_embeddings=64,
    )
    torch.manual_seed(0)
    BertModel(config).save_pretrained(directory)


def sentence(text, *triples):
    return Sentence(text, [Triple(*triple) for triple in triples])


def sentences(count, seed):
    rng = random.Random(seed)

    def generate_sentence():
        person, other_person = (
            name + "".join(rng.sample(GIVEN_NAMES, 2)) for name in rng.sample(SURNAMES, 2)
        )
        title, city = "".join(rng.sample(TITLE_CHARACTERS, rng.randint(2, 4))), rng.choice(CITIES)
        school = f"{city}大学"
        return rng.choice(
            [
                sentence(f"《{title}》是{person}写的小说", (title, "作者", person)),
                sentence(
                    f"《{title}》由{person}和{other_person}主演",
                    (title, "主演", person),
                    (title, "主演", other_person),
                ),
                sentence(
                    f"{person}自导自演电影《{title}》",
                    (title, "导演", person),
                    (title, "主演", person),
                ),
                sentence(
                    f"{person}毕业于{school}",
                    (person, "毕业院校", school),
                    (school, "所在城市", city),
                ),
                sentence(f"电影{title}22019年由{person}导演", (f"{title}2", "导演", person)),
                sentence(f"今天天气很好，我们和{person}去散步"),
            ]
        )

    return [generate_sentence() for _ in range(count)]


def write(path, rows):
    """Write sentences or plain dictionaries as JSON Lines."""
    import msgspec

    path.parent.mkdir(parents=True, exist_ok=True)
    lines = (json.dumps(row, ensure_ascii=False) + "\n" for row in msgspec.to_builtins(rows))
    path.write_text("".join(lines), encoding="utf-8")
    return path


def write_recipe(base, *lines, name="custom.toml"):
    """Write a recipe that overrides `base`, and return the arguments that select it."""
    Path(name).write_text("\n".join([f'base = "{base}"', *lines]), encoding="utf-8")
    return "--recipe", name


def facts(sentence):
    return {(triple.subject, triple.predicate, triple.object) for triple in sentence.triples}
