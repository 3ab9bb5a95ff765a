"""Extract (subject, predicate, object) triples from Chinese text.

for sentence in ske.load("ensemble/runs/data-default").extract(texts):
    print(sentence.triples)
"""

import lazy_loader

__version__ = "0.3.0.dev0"

# `__init__.pyi` lists the exports. Each is imported on first use, so that `ske --help` is fast.
_import_export, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)


def __getattr__(name: str) -> object:
    value = _import_export(name)
    if not isinstance(value, type):
        from ske.arguments import check_arguments

        value = check_arguments(value)
        value.__module__ = __name__  # where pickle finds the wrapper
    globals()[name] = value
    return value
