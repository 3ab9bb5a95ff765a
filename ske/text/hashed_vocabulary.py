"""Word-level vocabularies with hashed keys, so that an export lists no word of the training set."""

import hashlib

import msgspec

HASHED_UNKNOWN_TOKEN = "[UNK:sha256]"  # identifies a hashed vocabulary


def hash_word(word: str) -> str:
    return hashlib.sha256(word.encode()).hexdigest()[:20]


def hash_vocabulary(tokenizer_json: bytes) -> bytes:
    """Hash the words of a vocabulary that ske built. Return other tokenizers unchanged."""
    tokenizer = msgspec.json.decode(tokenizer_json)
    model = tokenizer["model"]
    is_pretrained = tokenizer.get("normalizer") or tokenizer.get("pre_tokenizer")
    if model.get("type") != "WordLevel" or is_pretrained:
        return tokenizer_json
    if model["unk_token"] != HASHED_UNKNOWN_TOKEN:
        unknown_id = model["vocab"].pop(model["unk_token"])
        model["vocab"] = {hash_word(word): token_id for word, token_id in model["vocab"].items()}
        model["vocab"][HASHED_UNKNOWN_TOKEN] = unknown_id
        model["unk_token"] = HASHED_UNKNOWN_TOKEN
    return msgspec.json.encode(tokenizer)
