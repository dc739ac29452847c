"""The forward pass of a step, as the one module that DeepSpeed wraps."""

import inspect
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from jeva.errors import JevaError
from jeva.model.chunks import Chunk, recomputed_count
from jeva.model.encoder import TokenIds
from jeva.model.hardware import pick_dtype
from jeva.model.head import Decision
from jeva.model.joint import Listing, plan_sequences
from jeva.model.losses import Targets, decision_loss
from jeva.model.network import Network
from jeva.settings import import_object
from jeva.training.batches import Batch, RankShard
from jeva.training.distributed.ranks import Ranks
from jeva.training.retention import Teacher
from jeva.training.setup.recipe import TrainSettings

FROZEN_CACHE_BYTES = 2**32


class StepOutput(NamedTuple):
    losses: Tensor  # [B], each times its row's weight
    scores: Tensor  # [B, P]
    coverage_logits: Tensor | None
    distillation: Tensor  # the summed drift of this rank's distilled texts


class Work(NamedTuple):
    """What the encoder read in this rank's last call."""

    tokens: int = 0
    chunks: Sequence[Chunk] = ()
    recomputed: int = 0

    @property
    def padded_tokens(self) -> int:
        return sum(chunk.tokens for chunk in self.chunks)


class OwnAnswers(NamedTuple):
    """Asks for the language model's own log odds of true, by its logits for the two words."""

    states: list[TokenIds]
    words: list[TokenIds]  # false first


class _Vectors(NamedTuple):
    states: Tensor  # [B, D], this rank's
    options: Tensor  # [P, D], the whole pool's
    option_drift: Tensor | None  # [P], under an anchor
    distillation: Tensor


def _import_loss(path: str) -> Callable[[Decision, Targets], Tensor]:
    function = import_object(path)
    try:
        inspect.signature(function).bind(None, None)
    except (TypeError, ValueError):
        raise JevaError(f"The extra loss {path} must be a function of (decision, targets).") from None
    return function


def plan_calls(
    network: Network, texts: list[TokenIds], listings: Sequence[Listing], budget: int
) -> tuple[list[TokenIds], list[Chunk]]:
    """The texts to encode, which begin with `texts`, and their chunks."""
    if listings:
        return plan_sequences(network.encoder, texts, listings, budget, network.tokenize.window)
    return texts, network.encoder.plan(texts, budget)


class StepModule(nn.Module):
    """Every rank calls every submodule in the same order, even with nothing to do: ZeRO matches
    gradients across ranks by the order they arrive in, and goes wrong without an error."""

    def __init__(
        self,
        network: Network,
        settings: TrainSettings,
        ranks: Ranks,
        *,
        lockstep: bool = False,
        distils: bool = False,
        kept_chunks: int = 8,
    ) -> None:
        """ZeRO-3 needs `lockstep`: there, ranks must also make the same number of encoder calls.

        `kept_chunks` stands in for the settings' `auto`.
        """
        super().__init__()
        self.network, self._settings, self._ranks, self._lockstep = network, settings, ranks, lockstep
        self._extra_losses = [(extra.weight, _import_loss(extra.function)) for extra in settings.extra_losses]
        is_fast = pick_dtype(settings.precision, network.device) == torch.bfloat16
        self._autocast = network.settings.tuning == "full" and is_fast
        self._teacher = (
            Teacher(network.encoder, settings.chunk_tokens) if settings.anchor or distils else None
        )
        self._is_frozen = network.settings.tuning == "frozen" and not network.settings.is_joint
        self._frozen_vectors: dict[TokenIds, Tensor] = {}
        self._kept_chunks = kept_chunks if settings.kept_chunks == "auto" else settings.kept_chunks
        self.work = Work()

    def forward(self, batch: Batch | RankShard | OwnAnswers) -> StepOutput | tuple[Tensor, Tensor] | Tensor:
        """For a bare shard, the vectors of its states and of the whole pool."""
        if isinstance(batch, RankShard):
            return self._vectors(batch)[:2]
        if isinstance(batch, OwnAnswers):
            words = self.network.encoder.embed(batch.words)
            assert words is not None
            return self._pooled(batch.states) @ (words[1] - words[0])
        states, options, drift, distillation = self._vectors(batch.shard)
        head, device = self.network.head, states.device
        features = head.option_features(options[torch.from_numpy(batch.columns)])
        counts = torch.from_numpy(batch.counts).to(device)
        decision = head(states[batch.state_of_row], features, counts)
        targets = Targets(
            torch.from_numpy(batch.mass).to(device),
            torch.tensor([row.any_of for row in batch.rows], dtype=torch.bool, device=device),
            torch.tensor([row.allow_none for row in batch.rows], dtype=torch.bool, device=device),
        )
        losses = decision_loss(decision, targets)
        if drift is not None:
            losses = losses + self._settings.anchor * (
                counts @ drift[torch.from_numpy(batch.columns)]
            ) / counts.sum(-1)
        for weight, function in self._extra_losses:
            extra = function(decision, targets)
            if not isinstance(extra, Tensor) or extra.shape != losses.shape:
                raise JevaError(f"The extra loss {function!r} must return a tensor with one value a row.")
            losses = losses + weight * extra
        weights = losses.new_tensor([row.weight for row in batch.rows])
        return StepOutput(losses * weights, decision.scores, decision.coverage_logits, distillation)

    @contextmanager
    def frozen(self) -> Iterator[None]:
        """While no weight changes, no text needs to be read twice."""
        was_frozen, self._is_frozen = self._is_frozen, not self.network.settings.is_joint
        try:
            yield
        finally:
            self._is_frozen = was_frozen
            if not was_frozen:
                self._frozen_vectors.clear()

    def _pooled(self, texts: list[TokenIds], listings: Sequence[Listing] = ()) -> Tensor:
        return self._recall(texts) if self._is_frozen else self._encode(texts, listings)

    def _vectors(self, shard: RankShard) -> _Vectors:
        head, pooled = self.network.head, self._pooled(shard.texts, shard.listings)
        states, options, students = pooled.split([len(shard.states), len(shard.options), len(shard.students)])
        states, embedded = head.project_states(states), self.network.encoder.embed(shard.option_bodies)
        pool = self._gather(head.project_options(options, embedded), shard)
        if shard.averages:
            pool = F.normalize(pool, dim=-1)
        if self._teacher is None or not self.training:
            return _Vectors(states, pool, None, pooled.new_zeros(()))
        with self.casting():
            drift = (
                self._gather(self._teacher.drift(shard.options, options), shard)
                if self._settings.anchor
                else None
            )
            return _Vectors(states, pool, drift, self._teacher.drift(shard.teachers, students).sum())

    def _gather(self, mine: Tensor, shard: RankShard) -> Tensor:
        """Each rank adds its texts to their rows of the pool, so the sum is a gather with gradients."""
        columns = torch.tensor(shard.option_columns, dtype=torch.long, device=mine.device)
        return self._ranks.sum(mine.new_zeros(shard.pool_size, *mine.shape[1:]).index_add(0, columns, mine))

    def casting(self) -> torch.autocast:
        return torch.autocast(self.network.device.type, torch.bfloat16, enabled=self._autocast)

    def _encode(self, texts: list[TokenIds], listings: Sequence[Listing] = ()) -> Tensor:
        encoder, budget = self.network.encoder, self._settings.chunk_tokens
        wanted = len(texts)
        texts, chunks = plan_calls(self.network, texts, listings, budget)
        calls = max(len(chunks), 1)
        recomputed = recomputed_count(chunks, self._kept_chunks * budget) if torch.is_grad_enabled() else 0
        if self._lockstep:
            calls, recomputed = self._ranks.max([calls, recomputed])
        self.work = Work(sum(map(len, texts)), chunks, recomputed)
        idle = [Chunk([[len(texts) + index]], 2) for index in range(calls - len(chunks))]
        fillers = [(encoder.pad_id,) * 2] * len(idle)
        with self.casting():
            return encoder(texts + fillers, chunks + idle, recomputed=recomputed)[:wanted]

    @torch.no_grad()
    def _recall(self, texts: list[TokenIds]) -> Tensor:
        """A frozen encoder reads each text once for the whole run."""
        known, width = self._frozen_vectors, self.network.encoder.width
        if len(known) * width * 4 > FROZEN_CACHE_BYTES:
            known.clear()
        new = [ids for ids in dict.fromkeys(texts) if ids not in known]
        self.work = Work()
        if new or self._lockstep:
            known.update(zip(new, self._encode(new).cpu(), strict=True))
        pooled = torch.stack([known[ids] for ids in texts]) if texts else torch.zeros(0, width)
        return pooled.to(self.network.device)

    def train(self, mode: bool = True) -> "StepModule":
        super().train(mode)
        if self.network.settings.tuning == "frozen":
            self.network.encoder.eval()
        return self
