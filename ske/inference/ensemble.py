"""Runs a run's members over texts, computing each shared encoder only once per batch."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import chain, islice
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ske.config import LOG_LIKELIHOOD_FLOOR, PROBABILITY_FLOOR
from ske.data.records import Sentence, Triple
from ske.decoding.registry import DECODERS
from ske.errors import SkeError
from ske.inference.backends import choose_backend
from ske.inference.out_of_memory import run_with_oom_retry
from ske.inference.windows import TokenWindow, split_into_windows
from ske.storage.hashing import compute_checksum
from ske.storage.manifests import MEMBER_FILE, TOKENIZER_FILE, MemberManifest, read_manifest
from ske.text.batching import batch_by_length, pad_token_ids
from ske.text.tokenizer import Tokenizer, read_tokenization_version

Candidates = list[list[Triple]]
"""The candidates for one text or window, by member. An early exit shortens the list."""

EarlyExitCallback = Callable[[str, Candidates], bool]
"""Called with a text and its candidates so far; returns True to skip the remaining members."""

SCORE_PRECISION = 1e-4  # scores are rounded to this before they are compared with thresholds


class InputSettings(NamedTuple):
    """How a text becomes windows. A run's members share these; a blend's sources may not."""

    tokenizer: Tokenizer
    window: int
    by_sentence: bool


class Ensemble:
    """The members of one run. Its methods are thread-safe."""

    def __init__(self, member_directories: Sequence[Path], *, fp32: bool = False) -> None:
        members = [
            (directory, read_manifest(directory / MEMBER_FILE, MemberManifest))
            for directory in member_directories
        ]
        self.encoder_paths = [(path / manifest.encoder).resolve() for path, manifest in members]
        for path in self.encoder_paths:
            if not (path / TOKENIZER_FILE).exists():
                raise SkeError(f"the encoder {path} is missing; keep a member in its run directory")
        self.backend = choose_backend(self.encoder_paths[0], fp32=fp32)
        tokenizers = _load_tokenizers(self.encoder_paths)
        member_inputs = [
            InputSettings(tokenizers[path], manifest.window, manifest.by_sentence)
            for path, (_, manifest) in zip(self.encoder_paths, members, strict=True)
        ]
        self.inputs = list(dict.fromkeys(member_inputs))
        self.input_indices = list(map(self.inputs.index, member_inputs))  # by member
        self.reads_words = any(settings.tokenizer.by_word for settings in self.inputs)
        self.schemas = [manifest.schema for _, manifest in members]
        self.schema = tuple({item.predicate: item for item in chain(*self.schemas)}.values())
        self.encoders = {path: self.backend.load_encoder(path) for path in set(self.encoder_paths)}
        self.networks = [self.backend.load_network(path, manifest) for path, manifest in members]
        self.decoders = [DECODERS[manifest.network.kinds[0]] for _, manifest in members]

    def predict_candidates(
        self,
        sentences: Sequence[Sentence],
        min_probability: float = PROBABILITY_FLOOR,
        can_exit_early: EarlyExitCallback | None = None,
    ) -> list[Candidates]:
        """Return each member's candidates for each sentence, down to `min_probability`."""
        windows_by_text = [self.split_sentence(sentence) for sentence in sentences]
        windows = list(chain.from_iterable(windows_by_text))
        lengths = [len(window.tokens.ids) for window in windows]
        # Small inputs are split too, so that every thread has a batch with little padding.
        batch_tokens = min(
            self.backend.batch_tokens, sum(lengths) // (2 * self.backend.thread_count)
        )
        batches = batch_by_length(lengths, batch_tokens)[::-1]

        def predict_batch(indices: list[int]) -> list[Candidates]:
            batch_windows = [windows[index] for index in indices]
            return self.predict_windows(batch_windows, min_probability, can_exit_early)

        results: list[Candidates] = [[] for _ in windows]
        with ThreadPoolExecutor(self.backend.thread_count) as pool:
            batch_results = chain.from_iterable(pool.map(predict_batch, batches))
            for index, candidates in zip(chain.from_iterable(batches), batch_results, strict=True):
                results[index] = candidates
        return list(self.merge_candidates(windows_by_text, results))

    def split_sentence(self, sentence: Sentence) -> list[TokenWindow]:
        windows = []
        for index, (tokenizer, size, by_sentence) in enumerate(self.inputs):
            for window in split_into_windows(
                sentence, tokenizer, window=size, by_sentence=by_sentence
            ):
                windows.append(window._replace(input_index=index))
        return [windows[0]._replace(is_whole_text=True)] if len(windows) == 1 else windows

    def predict_windows(
        self,
        windows: list[TokenWindow],
        min_probability: float,
        can_exit_early: EarlyExitCallback | None,
    ) -> list[Candidates]:
        """Run one batch in the calling thread, in smaller parts if it runs out of memory."""
        threshold = min_probability - SCORE_PRECISION

        def run_parts(part_count: int) -> list[Candidates]:
            results: list[Candidates] = [[] for _ in windows]
            rows_by_part = defaultdict(list)
            for row, window in enumerate(windows):
                rows_by_part[window.input_index, row % part_count].append(row)
            for rows in rows_by_part.values():
                part = self._run_members([windows[row] for row in rows], threshold, can_exit_early)
                for row, candidates in zip(rows, part, strict=True):
                    results[row] = candidates
            return results

        lengths = [len(window.tokens.ids) for window in windows]
        return run_with_oom_retry(run_parts, lengths, self.backend.oom_error_type)

    def merge_candidates(
        self, windows_by_text: list[list[TokenWindow]], results: list[Candidates]
    ) -> Iterator[Candidates]:
        """Merge `results`, which has an item for each window in order, into one for each text."""
        remaining = iter(results)
        for windows in windows_by_text:
            merged: Candidates = [[] for _ in self.networks]
            for candidates in islice(remaining, len(windows)):
                del merged[len(candidates) :]
                for member_triples, window_triples in zip(merged, candidates, strict=True):
                    member_triples += window_triples
            yield merged

    def _run_members(
        self, windows: list[TokenWindow], threshold: float, can_exit_early: EarlyExitCallback | None
    ) -> list[Candidates]:
        """All `windows` have one `input_index`; members with other inputs give no candidates."""
        input_index = windows[0].input_index
        tokenizer = self.inputs[input_index].tokenizer
        ids, lengths = pad_token_ids([window.tokens.ids for window in windows], tokenizer)
        results: list[Candidates] = [[] for _ in windows]
        active_rows = np.arange(len(windows))
        states: dict[Path, Any] = {}  # by encoder path, for the active rows
        for member_index, path in enumerate(self.encoder_paths):
            for row in active_rows.tolist():
                results[row].append([])
            if self.input_indices[member_index] != input_index:
                continue
            if path not in states:
                states[path] = self.encoders[path](ids[active_rows], lengths[active_rows])
            decode, network = self.decoders[member_index], self.networks[member_index]
            for decoded in decode(network, states[path], lengths[active_rows], threshold):
                row = int(active_rows[decoded.row])
                triple = windows[row].build_triple(decoded, self.schemas[member_index])
                if triple and decoded.log_likelihood > LOG_LIKELIHOOD_FLOOR:
                    results[row][-1].append(triple)
            if path not in self.encoder_paths[member_index + 1 :]:
                del states[path]
            if can_exit_early is None:
                continue
            # A text of several windows may span batches, so its vote cannot be decided here.
            kept_indices = [
                index
                for index, row in enumerate(active_rows.tolist())
                if not (
                    windows[row].is_whole_text and can_exit_early(windows[row].text, results[row])
                )
            ]
            if not kept_indices:
                break
            if len(kept_indices) < len(active_rows):
                active_rows = active_rows[kept_indices]
                states = {key: tensor[kept_indices] for key, tensor in states.items()}
        return results


def _load_tokenizers(encoder_paths: list[Path]) -> dict[Path, Tokenizer]:
    """Encoders with equal tokenizers share one object, so that a text is tokenized once."""
    tokenizer_by_key, tokenizer_by_path = {}, {}
    for path in dict.fromkeys(encoder_paths):
        key = compute_checksum(path / TOKENIZER_FILE), read_tokenization_version(path)
        if key not in tokenizer_by_key:
            tokenizer_by_key[key] = Tokenizer(path / TOKENIZER_FILE)
        tokenizer_by_path[path] = tokenizer_by_key[key]
    return tokenizer_by_path
