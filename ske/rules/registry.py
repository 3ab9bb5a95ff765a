"""The rule kinds. To add one, subclass `Rule` in a module of this package and list it here."""

from pkgutil import resolve_name
from typing import TYPE_CHECKING, Union

from ske.rules.base import Rule

RULE_KINDS = (
    "spans:Enclose",
    "spans:Trim",
    "spans:Extend",
    "spans:Snap",
    "spans:Split",
    "filters:Drop",
    "filters:Require",
    "unstated:Unstated",
    "conflicts:Deduplicate",
    "conflicts:Single",
    "conflicts:Exclude",
    "additions:Inverse",
    "additions:Rescue",
)

if TYPE_CHECKING:
    AnyRule = Rule
else:  # the tagged union that msgspec decodes
    AnyRule = Union[*(resolve_name(f"ske.rules.{name}") for name in RULE_KINDS)]
