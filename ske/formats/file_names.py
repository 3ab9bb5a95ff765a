"""Classify the files of a data set by name: train, dev, test, or not data."""

import re
from pathlib import PurePath

DATA_SUFFIXES = {".json", ".jsonl", ".csv", ".tsv", ".xlsx", ".xlsm", ".ann", ".zip", ".gz"}
OFFICE_SUFFIXES = {".doc", ".docx", ".pdf", ".wps", ".rtf", ".ppt", ".pptx", ".htm", ".html"}
NON_TEXT_SUFFIX = re.compile(
    r"\.(png|jpe?g|gif|svg|webp|bmp|py|ipynb|sh|bat|conf|cfg|ini|toml|ya?ml|cff|bib|url|md5|sha256"
    r"|css|m?js|map|ps|eps)"
)
LICENCE_OR_README = re.compile(r"(licen[cs]e|copying|read_?me)([-_.](\w{2}|mit|apache.*|cc.*))?")
DOCUMENTATION_WORD = re.compile(
    r"(?<![a-z])(licen[cs]es?|copying|copyright|read_?me|notice|changelog|citation|authors|terms"
    r"|agreement|notes?|description|guide(lines?)?|instructions|requirements|checksums?"
    r"|(md5|sha256)sums?)(?![a-z])|说明(?!书)|许可|协议|声明|须知|版权|笔记|规范"
)
LOOKUP_TABLE_STEM = re.compile(r"(.*[\W_])?(schemas?|rel2id|id2rel)")
SPLIT_WORDS = {
    "train": "train(ing)?",
    "dev": "dev(el(op(ment)?)?)?|val(id(at(e|ion))?)?",
    "test": "test(ing)?",
}
# What may follow a split's word with no separator: trainset, testdata, trainval, testa.
SPLIT_WORD_ENDING = "(data)?(sets?)?|[abs]|dev|val|test|all|full|(file|label|text|triple|sample)s?"


def get_split(path: PurePath) -> str | None:
    """Return "train", "dev" or "test" if the first word of the file's name is that split's."""
    name = re.sub(r"(?<=[a-z])(?=[A-Z])", "_", path.name).lower()
    if _is_documentation(path):
        return None
    for split, word in SPLIT_WORDS.items():
        if re.match(f"({word})({SPLIT_WORD_ENDING})(?![a-z])", name):
            return split
    return None


def get_trailing_split(path: PurePath) -> str | None:
    """Return the split that the last word of the name gives, as in CMeIE_train.jsonl."""
    if _is_documentation(path):
        return None
    for split, word in SPLIT_WORDS.items():
        if re.fullmatch(rf".+[-_ .]({word})[-_]?(\d*|[ab])(\.[a-z]+)*", path.name.lower()):
            return split
    return None


def is_auxiliary_file(path: PurePath, *, among_documents: bool = False) -> bool:
    """Whether a file in an archive or directory accompanies the data, as a licence does.

    With `among_documents`, any prose may be the data, so only unambiguous names match.
    """
    stem, suffix = path.stem.lower(), path.suffix.lower()
    if NON_TEXT_SUFFIX.fullmatch(suffix):
        return True
    if among_documents:
        return suffix not in DATA_SUFFIXES and bool(LICENCE_OR_README.fullmatch(stem))
    is_lookup_table = LOOKUP_TABLE_STEM.fullmatch(stem) and not get_split(path)
    return suffix in OFFICE_SUFFIXES or _is_documentation(path) or bool(is_lookup_table)


def _is_documentation(path: PurePath) -> bool:
    suffix = path.suffix.lower()
    if suffix in DATA_SUFFIXES:
        return False
    return bool(NON_TEXT_SUFFIX.fullmatch(suffix) or DOCUMENTATION_WORD.search(path.stem.lower()))
