"""The forward pass of a step, as the one module that DeepSpeed wraps."""

import inspect
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import NamedTuple

import numpy as np
import torch
import torch.nn.functional as F
from peft.helpers import rescale_adapter_scale
from torch import Tensor, nn

from jeva.config import import_object
from jeva.data.sampling import Row
from jeva.decisions import Noul
from jeva.errors import JevaError
from jeva.model.chunks import Chunk, recomputed_count
from jeva.model.hardware import pick_dtype
from jeva.model.head import Decision
from jeva.model.lora import LeanLoraLinear
from jeva.model.losses import Targets, decision_loss, ranked_probability_score, tags_loss
from jeva.model.network import Network
from jeva.model.own_answer import own_log_odds
from jeva.model.planner import TokenIds
from jeva.model.windows import join_transcripts, join_windows, transcript_logits
from jeva.training.bank import OptionBanks
from jeva.training.batches import Batch, RankShard
from jeva.training.distributed.ranks import Ranks
from jeva.training.recipe import TrainSettings

FROZEN_CACHE_BYTES = 2**32
CONSISTENCY = 10  # the weight of a cluttered state's cosine distance from the bare one
FILLER_WEIGHT = 2  # there are fewer such rows than cluttered ones
SURELY_KEPT = 2  # times the root mean square of the texts' gradients


class StepOutput(NamedTuple):
    losses: Tensor  # [B], each times its row's weight
    scores: Tensor  # [B, P]


class Work(NamedTuple):
    """What the encoder read in this rank's last call."""

    tokens: int = 0
    chunks: Sequence[Chunk] = ()
    recomputed: int = 0

    @property
    def padded_tokens(self) -> int:
        return sum(chunk.tokens for chunk in self.chunks)


def row_losses(decision: Decision, rows: Sequence[Row], mass: np.ndarray) -> tuple[Tensor, Targets]:
    """[B], each by its question's type."""

    def flags(name: str) -> Tensor:
        return decision.scores.new_tensor([getattr(row, name) for row in rows], dtype=torch.bool)

    targets = Targets(decision.scores.new_tensor(mass), flags("any_of"), flags("allow_none"))
    losses = decision_loss(decision, targets)
    if decision.coverage_logits is not None:
        losses = torch.where(flags("is_tags"), tags_loss(decision, targets.mass), losses)
    return losses, targets


def _import_loss(path: str) -> Callable[[Decision, Targets], Tensor]:
    function = import_object(path)
    try:
        inspect.signature(function).bind(None, None)
    except (TypeError, ValueError):
        raise JevaError(f"The extra loss {path} must be a function of (decision, targets).") from None
    return function


def thin_gradient(gradient: Tensor) -> Tensor:
    """[N, E]. A short gradient is kept only by chance, and then scaled up, so the mean is the same."""
    lengths = gradient.norm(dim=1, keepdim=True)
    chance = (lengths / (SURELY_KEPT * lengths.square().mean().sqrt())).nan_to_num(1).clamp(max=1)
    return torch.where(torch.rand_like(chance) < chance, gradient / chance, 0)


def plan_calls(network: Network, shard: RankShard, budget: int) -> tuple[list[TokenIds], list[Chunk]]:
    """The texts to encode, whose first vectors are those of the shard's, and their chunks."""
    if shard.listings:
        return network.encoder.planner.plan_sequences(
            shard.texts, shard.listings, budget, network.tokenize.window
        )
    if shard.families:
        return network.encoder.planner.plan_shared(shard.texts, shard.families, budget)
    return shard.texts, network.encoder.planner.plan(shard.texts, budget)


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
        kept_chunks: int = 8,
        banks: OptionBanks | None = None,
    ) -> None:
        """ZeRO-3 needs `lockstep`: there, ranks must also make the same number of encoder calls.

        `kept_chunks` stands in for the settings' `auto`.
        """
        super().__init__()
        self.network, self._settings, self._ranks, self._lockstep = network, settings, ranks, lockstep
        self._extra_losses = [(extra.weight, _import_loss(extra.function)) for extra in settings.extra_losses]
        is_fast = pick_dtype(settings.precision, network.device) == torch.bfloat16
        self._autocast = network.settings.tuning == "full" and is_fast
        self._is_frozen = network.settings.tuning == "frozen" and not network.settings.is_joint
        self._frozen_vectors: dict[TokenIds, Tensor] = {}
        self._kept_chunks = kept_chunks if settings.kept_chunks == "auto" else settings.kept_chunks
        self.work, self.banks = Work(), banks or OptionBanks()
        for layer in network.modules():
            if isinstance(layer, LeanLoraLinear):
                layer.skips_idle_rows = settings.thin_gradients

    def forward(self, batch: Batch | Callable[[], None]) -> StepOutput | None:
        """Other work that needs the weights comes as a function."""
        if not isinstance(batch, Batch):
            return batch()
        mass = self._anchored_mass(batch) if batch.is_anchored else batch.mass
        states, options = self.vectors(batch.shard)
        head, device = self.network.head, states.device
        stored = [self.banks.refreshed(part, options) for part in batch.banks]
        features = head.option_features(torch.cat([options[torch.from_numpy(batch.columns)], *stored]))
        counts, matches = (torch.from_numpy(table).to(device) for table in (batch.counts, batch.matches))
        if stored:
            answers = (mass > 0) & np.array([bool(row.bank) for row in batch.rows], bool)[:, None]
            counts = self.banks.without_likely_answers(counts, features[0], torch.tensor(answers).to(device))
        decision = head(self._of_rows(states, batch, features[0], counts), features, counts, matches)
        losses, targets = row_losses(decision, batch.rows, mass)
        if weight := self._settings.ordinal_loss:
            levels = torch.from_numpy(batch.levels).to(device)
            losses = losses + weight * ranked_probability_score(decision, targets.mass, levels)
        for weight, function in self._extra_losses:
            extra = function(decision, targets)
            if not isinstance(extra, Tensor) or extra.shape != losses.shape:
                raise JevaError(f"The extra loss {function!r} must return a tensor with one value a row.")
            losses = losses + weight * extra
        if self._settings.clutter:
            losses = self._with_clutter(losses, states, batch)
        weights = losses.new_tensor([row.weight for row in batch.rows])
        return StepOutput(losses * weights, decision.scores)

    @torch.no_grad()
    def _anchored_mass(self, batch: Batch) -> np.ndarray:
        """Targets that keep the model's own answers, as in Learning without Forgetting (arXiv 1606.09282)."""
        network, mass = self.network, batch.mass.copy()
        with rescale_adapter_scale(network.encoder.backbone, 0):
            pooled = self._encode(batch.anchored_shard)
        words = network.tokenize.templates.render_options(Noul(instructions="?"))
        chances = own_log_odds(network, pooled, words).sigmoid().tolist()
        for index, true in zip(batch.anchored, chances, strict=True):
            row = batch.rows[index]
            sides = batch.row_columns[index][list(row.option_set.slots.values())]
            mass[index, sides] += row.anchor_share * (np.array([1 - true, true]) - mass[index, sides])
        return mass

    def _of_rows(self, states: Tensor, batch: Batch, options: Tensor, counts: Tensor) -> Tensor:
        """[B, D], with a conversation's transcript and request joined as they are in answering."""
        own, twice = (
            states[batch.state_of_row],
            [self.network.tokenize.reads_twice(row.state) for row in batch.rows],
        )
        if not any(twice):
            return own
        parts = states[batch.bare_of_row], own
        logits = transcript_logits(*parts, options, counts.clamp(max=1).log())
        logits = logits * own.new_tensor([row.matches_words for row in batch.rows])
        joined = join_transcripts(*parts, logits, unit=self.network.head.unit_state)
        return torch.where(own.new_tensor(twice, dtype=torch.bool)[:, None], joined, own)

    def _with_clutter(self, losses: Tensor, states: Tensor, batch: Batch) -> Tensor:
        """Clutter must not move a request's vector, and clutter alone must not pass for a request."""
        own, bare = states[batch.state_of_row], states[batch.bare_of_row].detach()
        is_cluttered = losses.new_tensor([row.bare is not None for row in batch.rows])
        has_request = losses.new_tensor([row.has_request for row in batch.rows])
        losses = has_request * losses + is_cluttered * CONSISTENCY * (1 - F.cosine_similarity(own, bare))
        if not (relevance := self.network.head.relevance):
            return losses
        missed = F.binary_cross_entropy_with_logits(relevance(own), has_request, reduction="none")
        return losses + (is_cluttered + FILLER_WEIGHT * (1 - has_request)) * missed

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

    def pooled(self, shard: RankShard) -> Tensor:
        return self._recall(shard.texts) if self._is_frozen else self._encode(shard)

    def vectors(self, shard: RankShard) -> tuple[Tensor, Tensor]:
        """This rank's states [B, D], and the whole pool of options [P, D]."""
        head, pooled = self.network.head, self.pooled(shard)
        if self._settings.thin_gradients and pooled.requires_grad:
            pooled.register_hook(thin_gradient)
        states, options = pooled.split([len(shard.states), len(shard.options)])
        states, embedded = head.project_states(states), self.network.encoder.embed(shard.option_bodies)
        if (logits := head.relevance(states) if head.relevance else None) is not None:
            states = states + 0 * logits[:, None]  # so that a rank with no long state has the same graph
        if len(shard.windows) < len(states) and shard.windows:
            states = join_windows(states, shard.windows, logits, unit=head.unit_state)
        mine = head.with_offsets(head.project_options(options, embedded), shard.options)
        # Each rank adds its texts to their rows of the pool, so the sum is a gather with gradients.
        columns = torch.tensor(shard.option_columns, dtype=torch.long, device=mine.device)
        pool = self._ranks.sum(mine.new_zeros(shard.pool_size, head.width).index_add(0, columns, mine))
        return states, F.normalize(pool, dim=-1) if shard.averages else pool

    def casting(self) -> torch.autocast:
        return torch.autocast(self.network.device.type, torch.bfloat16, enabled=self._autocast)

    def _encode(self, shard: RankShard) -> Tensor:
        encoder, budget = self.network.encoder, self._settings.chunk_tokens
        texts, chunks = plan_calls(self.network, shard, budget)
        calls = max(len(chunks), 1)
        recomputed = recomputed_count(chunks, self._kept_chunks * budget) if torch.is_grad_enabled() else 0
        if self._lockstep:
            calls, recomputed = self._ranks.max([calls, recomputed])
        self.work = Work(sum(map(len, texts)), chunks, recomputed)
        idle = [Chunk([[len(texts) + index]], 2) for index in range(calls - len(chunks))]
        fillers = [(encoder.pad_id,) * 2] * len(idle)
        with self.casting():
            return encoder(texts + fillers, chunks + idle, recomputed=recomputed)[: len(shard.texts)]

    @torch.no_grad()
    def _recall(self, texts: list[TokenIds]) -> Tensor:
        """A frozen encoder reads each text once for the whole run."""
        known, width = self._frozen_vectors, self.network.encoder.width
        if len(known) * width * 4 > FROZEN_CACHE_BYTES:
            known.clear()
        new = [ids for ids in dict.fromkeys(texts) if ids not in known]
        self.work = Work()
        if new or self._lockstep:
            known.update(zip(new, self._encode(RankShard(new)).cpu(), strict=True))
        pooled = torch.stack([known[ids] for ids in texts]) if texts else torch.zeros(0, width)
        return pooled.to(self.network.device)

    def train(self, mode: bool = True) -> "StepModule":
        super().train(mode)
        if self.network.settings.tuning == "frozen":
            self.network.encoder.eval()
        return self
