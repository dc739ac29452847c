"""Sharing a global batch among the ranks, and turning one rank's shard into arrays."""

import copy
import zlib
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from jeva.data.banked_sets import BankedSet
from jeva.data.sampling import Row
from jeva.data.schedule import Stage
from jeva.decisions.templates import Text, refuse_examples
from jeva.model.chunks import balance
from jeva.model.network import Network
from jeva.model.planner import Listing, TokenIds, find_families
from jeva.model.tokenizer import Role, TextTokenizer, Tokens
from jeva.model.words import WordIndex, WordMatcher
from jeva.training.bank import BankPart

TOKEN_CACHE_SIZE = 4_000_000  # tokens


class RankShard(NamedTuple):
    """The texts that one rank encodes. No text is in two ranks' shards."""

    states: list[TokenIds]
    options: Sequence[TokenIds] = ()
    option_columns: Sequence[int] = ()  # where those options go in the global pool
    pool_size: int = 0
    listings: Sequence[Listing] = ()  # for a joint model, as indices into `states + options`
    averages: bool = False  # whether any rank has several texts for one column
    option_bodies: Sequence[TokenIds] = ()  # for the readout
    families: Sequence[tuple[int, list[int]]] = ()  # of `states`, where the encoder reads a state once
    windows: Sequence[int] = ()  # how many of `states`, in turn, are windows of one text

    @property
    def texts(self) -> list[TokenIds]:
        return [*self.states, *self.options]


@dataclass(frozen=True)
class Batch:
    """One rank's part of a step: the texts that it encodes and the questions that it scores."""

    shard: RankShard
    rows: list[Row]  # this rank's questions
    positions: list[int]  # theirs in the global batch
    state_of_row: list[int]
    bare_of_row: list[int]  # the same state without its clutter, or a conversation's request alone
    columns: np.ndarray  # [P], the part of the global pool that these questions use
    row_columns: list[np.ndarray]  # each row's options, as indices into `columns`
    counts: np.ndarray  # [B, P]
    mass: np.ndarray  # [B, P]
    matches: np.ndarray  # [B, P], of words
    levels: np.ndarray  # [B, P], a Score's options numbered from 1, and 0 elsewhere
    truncated: int
    is_anchored: bool  # whether any rank has a row whose target includes the language model's own answer
    banks: Sequence[BankPart] = ()  # each adds all its options to the tables' P columns

    @property
    def anchored(self) -> list[int]:
        return [index for index, row in enumerate(self.rows) if row.anchor_share]

    @property
    def anchored_shard(self) -> RankShard:
        return RankShard([self.shard.states[self.state_of_row[index]] for index in self.anchored])


class Assignment(NamedTuple):
    """How a global batch falls to one rank."""

    shard: RankShard
    state_of: dict[int, int]  # for each of its rows, by position, the state's place in the shard
    bare: list[int]  # likewise, in the order of those rows
    pool_columns: list[np.ndarray]  # every row's options in the global pool
    truncated: int


class Batcher:
    """Every rank works out the whole batch, so they agree on the shards without talking.

    It truncates freely: unless that was asked for, over-long texts were refused before the first step.
    """

    def __init__(
        self, tokenize: TextTokenizer, rank: int = 0, ranks: int = 1, *, shares_states: bool = False
    ) -> None:
        self._shares_states = shares_states
        self._tokenize, self._rank, self._ranks = tokenize, rank, ranks
        self._cache: dict[tuple[Role, int | None], dict[Text, Tokens]] = defaultdict(dict)
        self._cached_tokens = 0
        self.match_words = WordMatcher(tokenize) if tokenize.config.head.words else None
        self._bank_words: dict[BankedSet, WordIndex] = {}

    def of_rank(self, rank: int) -> Self:
        """Another rank's batcher, which shares this one's tokens."""
        other = copy.copy(self)
        other._rank = rank
        return other

    def __call__(self, rows: Sequence[Row], stage: Stage | None = None) -> Batch:
        shard, state_of, bare, pool_columns, truncated = self._assign(rows, stage)
        positions, mine = list(state_of), [rows[position] for position in state_of]
        # A rank with no questions keeps one column, so that it still runs the head.
        columns = np.unique(
            np.concatenate([pool_columns[position] for position in positions] or [np.zeros(1, int)])
        )
        row_columns = [np.searchsorted(columns, pool_columns[position]) for position in positions]
        banks = _bank_parts(rows, pool_columns)
        width = len(columns) + sum(len(part.banked.slots) for part in banks)
        counts, mass, matches, levels = np.zeros((4, len(mine), width), dtype=np.float32)
        for index, (row, places) in enumerate(zip(mine, row_columns, strict=True)):
            counts[index, places], mass[index, places] = row.option_set.counts[row.slots], row.mass
            if row.is_score:
                scale = list(row.option_set.slots.values())
                levels[index, places[scale]] = np.arange(1, len(scale) + 1)
            if self.match_words and row.matches_words and not row.bank:
                texts = [row.option_set.texts[slot] for slot in row.slots]
                (matches[index, places],) = self.match_words([row.state], texts)
        start = len(columns)
        for part in banks:
            stored = np.arange(start, start + len(part.banked.slots))
            start += len(stored)
            for index, row in enumerate(mine):
                if row.bank is part.banked:
                    tables = counts[index], mass[index], matches[index]
                    self._add_bank(row, part, row_columns[index], stored, *tables)
        return Batch(
            shard,
            mine,
            positions,
            [*state_of.values()],
            bare,
            columns,
            row_columns,
            counts,
            mass,
            matches,
            levels,
            truncated,
            any(row.anchor_share for row in rows),
            banks,
        )

    def _add_bank(
        self,
        row: Row,
        part: BankPart,
        fresh: np.ndarray,
        stored: np.ndarray,
        counts: np.ndarray,
        mass: np.ndarray,
        matches: np.ndarray,
    ) -> None:
        """Fills in one row of the tables, whose `fresh` columns are its slots, and `stored` ones its bank."""
        slots = part.banked.slots
        counts[stored] = row.option_set.counts[slots]
        counts[stored[part.places]] = 0
        if row.stored_answers:  # any of them is right, so they share the mass equally
            mass[stored] = np.isin(slots, row.stored_answers)
            mass[:] = (mass > 0) / np.count_nonzero(mass)
        if (found := self.match_bank([row.state], part.banked)) is not None:
            matches[fresh], matches[stored] = found[0, row.slots], found[0, slots]

    def match_bank(self, states: Sequence[Text], banked: BankedSet) -> np.ndarray | None:
        """With the words of its whole set, which is indexed once."""
        if not self.match_words:
            return None
        if banked not in self._bank_words:
            self._bank_words[banked] = WordIndex.of(self.match_words.bags(banked.options.texts))
        return self.match_words(states, self._bank_words[banked])

    def _assign(self, rows: Sequence[Row], stage: Stage | None) -> Assignment:
        bare = {row.state: row.bare for row in rows if row.bare}
        bare |= {row.state: row.state.request for row in rows if self._tokenize.reads_twice(row.state)}
        states = list(dict.fromkeys([*(row.state for row in rows), *bare.values()]))
        options, pool_columns = _pool_options(rows)
        index_of = {state: index for index, state in enumerate(states)}
        bare_of = {index_of[state]: index_of[own] for state, own in bare.items()}
        shard, state_indices, truncated = self.shard(states, options, stage, bare_of)
        local = {states[index]: place for place, index in enumerate(state_indices)}
        state_of = {position: local[row.state] for position, row in enumerate(rows) if row.state in local}
        mine = (rows[position].state for position in state_of)
        return Assignment(
            shard, state_of, [local[bare.get(own, own)] for own in mine], pool_columns, truncated
        )

    def shard(
        self, states: list[Text], options: list[Text], stage: Stage | None, bare_of: Mapping[int, int] = {}
    ) -> tuple[RankShard, list[int], int]:
        """This rank's shard, which of `states` are in it, and how many texts of all were truncated."""
        state_tokens = self._tokens(states, "state", stage.max_state_tokens if stage else None)
        texts = [(column, part) for column, text in enumerate(options) for part in text.parts]
        whole = self._tokens(
            [part for _, part in texts], "option", stage.max_option_tokens if stage else None
        )
        parts = [
            (column, one) for (column, _), text in zip(texts, whole, strict=True) for one in text.windows
        ]
        option_tokens = [window for _, window in parts]
        owners = self._owners(state_tokens, option_tokens, bare_of)
        my_states = [index for index in range(len(states)) if owners[index] == self._rank]
        my_options = [index for index in range(len(parts)) if owners[len(states) + index] == self._rank]
        shard = RankShard(
            [window.ids for index in my_states for window in state_tokens[index].windows],
            [option_tokens[index].ids for index in my_options],
            [parts[index][0] for index in my_options],
            len(options),
            averages=len(parts) > len(options),
            option_bodies=[option_tokens[index].body for index in my_options],
            families=find_families([state_tokens[index] for index in my_states])
            if self._shares_states
            else (),
            windows=[state_tokens[index].window_count for index in my_states],
        )
        return shard, my_states, sum(text.cut for text in state_tokens + whole)

    def _owners(self, states: list[Tokens], options: list[Tokens], bare_of: Mapping[int, int]) -> list[int]:
        """A rank for each text. The questions on one state stay together, and count it once.

        A cluttered state goes with its bare one, and a conversation with its request.
        """
        lengths, leader = [len(text.ids) for text in states + options], {}
        for shared, (first, *others) in find_families(states) if self._shares_states else ():
            for index in others:
                lengths[first] += lengths[index] - shared
                lengths[index], leader[index] = 0, first
        for index, bare in bare_of.items():
            leader[index] = leader.get(bare, bare)
            lengths[leader[index]] += lengths[index]
            lengths[index] = 0
        owners = balance(lengths, self._ranks)
        return [owners[leader.get(index, index)] for index in range(len(lengths))]

    def _tokens(self, texts: list[Text], role: Role, limit: int | None) -> list[Tokens]:
        if self._cached_tokens > TOKEN_CACHE_SIZE:
            self._cache.clear()
            self._cached_tokens = 0
        known = self._cache[role, limit]
        if new := [text for text in dict.fromkeys(texts) if text not in known]:
            tokens = self._tokenize(new, role, truncate=True, limit=limit)
            known.update(zip(new, tokens, strict=True))
            self._cached_tokens += sum(len(text.ids) for text in tokens)
        return [known[text] for text in texts]


class JointBatcher(Batcher):
    """An option's vector depends on its row, so rows share no texts, and a rank takes whole rows."""

    def _assign(self, rows: Sequence[Row], stage: Stage | None) -> Assignment:
        states = self._tokens([row.state for row in rows], "state", stage.max_state_tokens if stage else None)
        texts = [row.option_set.texts[slot] for row in rows for slot in row.slots]
        refuse_examples(texts)
        options = self._tokens(texts, "option", stage.max_option_tokens if stage else None)
        pool_columns = np.split(np.arange(len(options)), np.cumsum([len(row.slots) for row in rows])[:-1])
        lengths = [
            len(state.ids) + sum(len(options[column].ids) for column in columns)
            for state, columns in zip(states, pool_columns, strict=True)
        ]
        mine = [
            position for position, owner in enumerate(balance(lengths, self._ranks)) if owner == self._rank
        ]
        my_columns: list[int] = []
        listings = []
        for place, position in enumerate(mine):
            order = len(mine) + len(my_columns) + _listed_order(rows[position])
            listings.append(Listing(place, order.tolist()))
            my_columns += pool_columns[position].tolist()
        shard = RankShard(
            [states[position].ids for position in mine],
            [options[column].ids for column in my_columns],
            my_columns,
            len(options),
            listings,
        )
        state_of = {position: place for place, position in enumerate(mine)}
        truncated = sum(text.cut for text in states + options)
        return Assignment(shard, state_of, [*state_of.values()], pool_columns, truncated)


def batcher_for(network: Network, rank: int, ranks: int) -> Batcher:
    return (JointBatcher if network.settings.is_joint else Batcher)(
        network.tokenize,
        rank,
        ranks,
        shares_states=network.encoder.shares_states and not network.settings.is_joint,
    )


def _listed_order(row: Row) -> np.ndarray:
    """Shuffled, since slots are sorted; and by the row alone, so that any ranks and any resumed run agree."""
    return np.random.default_rng([zlib.crc32(str(row.state).encode()), *row.slots]).permutation(
        len(row.slots)
    )


def _bank_parts(rows: Sequence[Row], pool_columns: Sequence[np.ndarray]) -> list[BankPart]:
    """The same on every rank. All of one bank's rows have the same fresh options."""
    parts = []
    for banked, position in {row.bank: position for position, row in enumerate(rows) if row.bank}.items():
        _, places, own = np.intersect1d(banked.slots, rows[position].slots, True, return_indices=True)
        parts.append(BankPart(banked, places, pool_columns[position][own]))
    return parts


def _pool_options(rows: Sequence[Row]) -> tuple[list[Text], list[np.ndarray]]:
    """The distinct option texts, and each row's options as indices into them."""
    by_set = defaultdict(list)
    for position, row in enumerate(rows):
        by_set[id(row.option_set)].append(position)
    pool: dict[Text, int] = {}
    columns = {}
    for positions in by_set.values():
        texts = rows[positions[0]].option_set.texts
        used = np.unique(np.concatenate([rows[position].slots for position in positions]))
        places = np.array([pool.setdefault(texts[slot], len(pool)) for slot in used.tolist()])
        for position in positions:
            columns[position] = places[np.searchsorted(used, rows[position].slots)]
    return list(pool), [columns[position] for position in range(len(rows))]
