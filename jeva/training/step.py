"""The forward pass of a step, as the one module that DeepSpeed wraps."""

import inspect
from collections.abc import Callable, Sequence
from typing import NamedTuple

import torch
from torch import Tensor, nn

from jeva.errors import JevaError
from jeva.model.chunks import Chunk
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
    ) -> None:
        """ZeRO-3 needs `lockstep`: there, ranks must also make the same number of encoder calls."""
        super().__init__()
        self.network, self._settings, self._ranks, self._lockstep = network, settings, ranks, lockstep
        self._extra_losses = [(extra.weight, _import_loss(extra.function)) for extra in settings.extra_losses]
        is_fast = pick_dtype(settings.precision, network.device) == torch.bfloat16
        self._autocast = network.settings.tuning == "full" and is_fast
        self._teacher = (
            Teacher(network.encoder, settings.chunk_tokens) if settings.anchor or distils else None
        )
        self._frozen_vectors: dict[TokenIds, Tensor] = {}
        self.tokens = self.padded_tokens = 0  # in this rank's last call

    def forward(self, batch: Batch | RankShard) -> StepOutput | tuple[Tensor, Tensor]:
        """For a bare shard, the vectors of its states and of the whole pool."""
        if isinstance(batch, RankShard):
            return self._vectors(batch)[:2]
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

    def _vectors(self, shard: RankShard) -> _Vectors:
        settings, head = self.network.settings, self.network.head
        texts = [*shard.states, *shard.options, *shard.students]
        recalls = settings.tuning == "frozen" and not settings.is_joint
        pooled = self._recall(texts) if recalls else self._encode(texts, shard.listings)
        states, options, students = pooled.split([len(shard.states), len(shard.options), len(shard.students)])
        states, pool = head.project_states(states), self._gather(head.project_options(options), shard)
        if self._teacher is None or not self.training:
            return _Vectors(states, pool, None, pooled.new_zeros(()))
        with self._casting():
            drift = (
                self._gather(self._teacher.drift(shard.options, options), shard)
                if self._settings.anchor
                else None
            )
            return _Vectors(states, pool, drift, self._teacher.drift(shard.teachers, students).sum())

    def _gather(self, mine: Tensor, shard: RankShard) -> Tensor:
        """Each rank fills its own rows of the pool, so the sum is a gather with gradients."""
        columns = torch.tensor(shard.option_columns, dtype=torch.long, device=mine.device)
        return self._ranks.sum(mine.new_zeros(shard.pool_size, *mine.shape[1:]).index_copy(0, columns, mine))

    def _casting(self) -> torch.autocast:
        return torch.autocast(self.network.device.type, torch.bfloat16, enabled=self._autocast)

    def _encode(self, texts: list[TokenIds], listings: Sequence[Listing] = ()) -> Tensor:
        encoder, budget = self.network.encoder, self._settings.chunk_tokens
        wanted = len(texts)
        if listings:
            texts, chunks = plan_sequences(texts, listings, budget, self.network.tokenize.window)
        else:
            chunks = encoder.plan(texts, budget)
        self.tokens, self.padded_tokens = sum(map(len, texts)), sum(chunk.tokens for chunk in chunks)
        calls, load = max(len(chunks), 1), self.padded_tokens
        if self._lockstep:
            calls, load = self._ranks.max([calls, load])
        chunks += [Chunk([[len(texts) + index]], 2) for index in range(calls - len(chunks))]
        fillers = [(encoder.pad_id,) * 2] * calls
        recompute = torch.is_grad_enabled() and load > self._settings.kept_chunks * budget
        with self._casting():
            return encoder(texts + fillers, chunks, recompute=recompute)[:wanted]

    @torch.no_grad()
    def _recall(self, texts: list[TokenIds]) -> Tensor:
        """A frozen encoder reads each text once for the whole run."""
        known, width = self._frozen_vectors, self.network.encoder.width
        if len(known) * width * 4 > FROZEN_CACHE_BYTES:
            known.clear()
        new = [ids for ids in dict.fromkeys(texts) if ids not in known]
        self.tokens = self.padded_tokens = 0
        if new or self._lockstep:
            known.update(zip(new, self._encode(new).cpu(), strict=True))
        pooled = torch.stack([known[ids] for ids in texts]) if texts else torch.zeros(0, width)
        return pooled.to(self.network.device)

    def train(self, mode: bool = True) -> "StepModule":
        super().train(mode)
        if self.network.settings.tuning == "frozen":
            self.network.encoder.eval()
        return self
