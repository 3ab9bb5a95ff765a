"""The types of a recipe's settings. The values, with their reasons, are in `ensemble/*.toml`."""

import math
from collections.abc import Collection, Mapping
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, Final, Literal

import msgspec
from msgspec import Meta

from ske.arguments import check_value
from ske.errors import SkeError

PositiveInt = Annotated[int, Meta(ge=1)]
LearningRate = Annotated[float, Meta(gt=0, lt=1)]
Probability = Annotated[float, Meta(ge=0, lt=1)]
LogLikelihood = Annotated[float, Meta(lt=0)]
LayerCount = Annotated[int, Meta(ge=0)] | Literal["all"]
Placement = Literal["likeliest", "first"]

# The one place to register a network. Each kind names its class in `ske/models/<kind>.py` and its
# function in `ske/decoding/<kind>.py`. As strings, they need no import of torch here.
NETWORKS: Final = {
    "proposal": ("ProposalNetwork", "decode_proposals"),
    "tagging": ("TaggingNetwork", "decode_taggings"),
    "span_pair": ("SpanPairNetwork", "decode_span_pairs"),
}
if TYPE_CHECKING:
    NetworkKind = str
else:
    NetworkKind = Literal[*NETWORKS]
DEFAULT_KINDS: Final = ("proposal",)

# Stored candidates score above these floors, which are therefore the lowest usable thresholds.
PROBABILITY_FLOOR = 0.1
LOG_LIKELIHOOD_FLOOR = -5.0


class Settings(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """A TOML table, in which an unknown key is an error."""


# A stage's directory is named by a hash of its non-default settings, so adding a setting with a
# default does not invalidate stored runs.
class DataSettings(Settings, frozen=True, omit_defaults=True):
    negatives: Annotated[float, Meta(ge=0, le=1)] = 0  # obsolete; part of format-1 runs' hashes
    train_on_dev: bool = False
    distill: bool = False
    augment: bool = False


class EncoderSettings(Settings, frozen=True, omit_defaults=True):
    name: str
    layers: LayerCount
    window: Annotated[int, Meta(ge=8)]
    random: bool = False
    vectors: str = ""

    def __post_init__(self) -> None:
        if self.vectors and not self.by_word:
            raise SkeError(
                f'encoder.vectors ({self.vectors!r}) requires encoder.name = "lstm", '
                f"got {self.name!r}; change the name or remove encoder.vectors"
            )

    @property
    def by_word(self) -> bool:
        return self.name == "lstm"


class NetworkSettings(Settings, frozen=True, omit_defaults=True):
    width: Annotated[int, Meta(ge=2, multiple_of=2)]
    decoder_width: Annotated[int, Meta(ge=2, multiple_of=2)]
    placement: Placement | Literal["nearest"]  # "nearest" is obsolete; see `migrate_placement`
    kinds: Annotated[tuple[NetworkKind, ...], Meta(min_length=1)] = DEFAULT_KINDS
    extended: bool = False

    def for_member(self, number: int) -> NetworkSettings:
        """Return the settings of member or trunk `number` (from 1), cycling through `kinds`."""
        kind = self.kinds[(number - 1) % len(self.kinds)]
        # `omit_defaults` compares by identity, and the omission affects the hash.
        return msgspec.structs.replace(
            self, kinds=DEFAULT_KINDS if (kind,) == DEFAULT_KINDS else (kind,)
        )


class TrainingSettings(Settings, frozen=True, omit_defaults=True):
    tuned_layers: LayerCount
    epochs: Annotated[float, Meta(gt=0, le=10_000)]
    min_steps: PositiveInt
    batch_tokens: PositiveInt
    learning_rate: LearningRate
    encoder_learning_rate: LearningRate
    patience: Annotated[int, Meta(ge=0)] = 0
    # Accepting int keeps a recipe's 0 identical to the default, so that the hash omits it.
    adversarial: Annotated[int, Meta(ge=0)] | Annotated[float, Meta(ge=0)] = 0
    minutes: Annotated[int, Meta(ge=0)] = 0
    step_fraction: ClassVar[float] = 1  # of the steps that these settings plan

    @property
    def reads_dev(self) -> bool:
        return bool(self.patience or self.minutes)


class TrunkSettings(TrainingSettings, frozen=True):
    count: Annotated[int, Meta(ge=1, le=1000)] = 1  # obsolete; see `migrate_recipe`
    kinds: tuple[NetworkKind, ...] = ()  # if empty, the kind of the member with the trunk's number


class ContinuedTrunkSettings(TrunkSettings, frozen=True):
    """A recipe's trunk settings under `--continue-from`."""

    step_fraction: ClassVar[float] = 0.25


class StudentSettings(TrainingSettings, frozen=True, kw_only=True):
    layers: PositiveInt
    feed_forward: Annotated[float, Meta(gt=0, le=1)] = 1
    probability: Probability = 0.6  # obsolete, as is the next; format-1 recipes have both
    log_likelihood: LogLikelihood = -0.4


class Thresholds(Settings, frozen=True):
    n: PositiveInt
    probability: Probability
    log_likelihood: LogLikelihood


VOTE_FIELD_TYPES = {
    "n": int,
    "m": int,
    "probability": float,
    "log_likelihood": float,
    "without": Collection[int],
    "predicates": Mapping[str, Thresholds],
    "threshold": float,
    "weights": Collection[float],
}


class Vote(Settings, frozen=True):
    """The n-in-m vote or, with a `threshold`, the soft vote. The defaults are the paper's."""

    n: PositiveInt = 7
    m: Annotated[int, Meta(ge=1, le=1000)] = 10
    probability: Probability = 0.4
    log_likelihood: LogLikelihood = -1.0
    without: tuple[PositiveInt, ...] = ()  # members that do not vote
    predicates: dict[str, Thresholds] = {}  # per-predicate overrides
    # None, for an edited [vote] table or a format-1 run, leaves the selection to `ske tune`.
    select: bool | None = None
    threshold: Probability = 0.0  # on the weighted mean of the members' scores
    weights: tuple[Annotated[float, Meta(ge=0, le=1e6)], ...] = ()  # by member; equal if empty
    member_thresholds: tuple[Probability, ...] = ()  # by member, for its use without the others

    def __post_init__(self) -> None:
        for name, annotation in VOTE_FIELD_TYPES.items():  # msgspec validates only on decoding
            check_value(getattr(self, name), annotation, f"vote.{name}")
        voter_count = self.m - len({number for number in self.without if number <= self.m})
        limit = "vote.m" if voter_count == self.m else "the number of voting members"
        n_by_key = {"vote.n": self.n}
        for predicate, thresholds in self.predicates.items():
            n_by_key[f"vote.predicates.{predicate}.n"] = thresholds.n
        for key, n in n_by_key.items():
            if not 1 <= n <= voter_count:
                raise SkeError(f"{key} must be between 1 and {limit} ({voter_count}), got {n}")
        if self.is_soft and self.predicates:
            raise SkeError("vote.predicates applies to the n-in-m vote; remove vote.threshold")
        if self.weights and not (self.is_soft and len(self.weights) == self.m):
            raise SkeError(
                f"vote.weights needs vote.threshold, and a weight for each of {self.m} members"
            )
        if self.weights and not any(self.weights[item - 1] for item in self.get_member_numbers()):
            raise SkeError("vote.weights must be above 0 for at least one voting member")

    def __str__(self) -> str:
        numbers = self.get_member_numbers()
        if self.is_soft:
            if len(numbers) == 1:
                return f"score of member {numbers[0]} > {self.threshold}"
            parts = [f"mean score of {len(numbers)} members > {self.threshold}"]
            if self.weights:
                parts.append("weights " + " ".join(f"{weight:g}" for weight in self.weights))
                return ", ".join(parts)
        else:
            parts = [
                f"{self.n} in {len(numbers)}",
                f"probability > {self.probability}",
                f"log-likelihood > {self.log_likelihood:g}",
            ]
        parts += [f"without member {number}" for number in self.without]
        return ", ".join(parts + [f"{name} by its own thresholds" for name in self.predicates])

    @property
    def is_soft(self) -> bool:
        return self.threshold > 0

    def get_weights(self) -> list[float]:
        """Return the voting members' weights, which sum to 1."""
        weights = [
            self.weights[item - 1] if self.weights else 1 for item in self.get_member_numbers()
        ]
        total = sum(weights)
        return [weight / total for weight in weights]

    def for_member(self, number: int) -> Vote:
        """Return the vote under which member `number` predicts alone."""
        if not self.is_soft:
            return self.with_overrides(n=1, m=1)
        thresholds = self.member_thresholds
        return Vote(1, 1, threshold=thresholds[number - 1] if thresholds else self.threshold)

    def renumber_members(self, numbers: list[int]) -> Vote:
        """Return this vote for an ensemble of only the members `numbers`, in that order."""
        voters = self.get_member_numbers()
        return msgspec.structs.replace(
            self,
            m=len(numbers),
            without=tuple(new for new, old in enumerate(numbers, 1) if old not in voters),
            weights=self.weights and tuple(self.weights[old - 1] for old in numbers),
            member_thresholds=self.member_thresholds
            and tuple(self.member_thresholds[old - 1] for old in numbers),
        )

    def get_member_numbers(self) -> list[int]:
        return [number for number in range(1, self.m + 1) if number not in self.without]

    def list_thresholds(self) -> list[Vote | Thresholds]:
        return [self, *self.predicates.values()]

    def with_overrides(self, **changes: float | None) -> Vote:
        """Return the n-in-m vote with the `changes` that are not None, for every predicate.

        A new `m` selects the first m members and, unless `n` is given too, keeps the ratio n / m.
        """
        overrides: dict[str, Any] = {
            key: value for key, value in changes.items() if value is not None
        }
        if not overrides:
            return self
        if "m" in overrides:
            check_value(overrides["m"], int, "vote.m")
            overrides.setdefault(
                "n", math.ceil(self.n * overrides["m"] / len(self.get_member_numbers()))
            )
            overrides["without"] = ()
        hard_vote = {"select": False, "threshold": 0, "weights": (), "member_thresholds": ()}
        table = msgspec.to_builtins(self) | hard_vote | overrides
        for thresholds in table["predicates"].values():
            thresholds |= {key: overrides[key] for key in thresholds if key in overrides}
        try:
            return msgspec.convert(table, Vote)
        except msgspec.ValidationError as error:
            raise SkeError(f"invalid vote settings: {error}") from error


class Recipe(Settings, frozen=True):
    seed: Annotated[int, Meta(ge=0, lt=2**31)]
    data: DataSettings
    encoder: EncoderSettings
    network: NetworkSettings
    trunk: TrunkSettings
    members: TrainingSettings
    student: StudentSettings
    vote: Vote
    format: Literal[1, 2] = 2

    def get_trunk_seed(self, number: int) -> int:
        return self.seed + number - 1

    def get_member_seed(self, number: int) -> int:
        return self.seed * 1000 + number


def migrate_placement(recipe: Recipe) -> Recipe:
    """Replace the obsolete placement "nearest" with "likeliest".

    Apply this only to train, after hashing, so that members stored with "nearest" stay up to date.
    """
    if recipe.network.placement != "nearest":
        return recipe
    network = msgspec.structs.replace(recipe.network, placement="likeliest")
    return msgspec.structs.replace(recipe, network=network)
