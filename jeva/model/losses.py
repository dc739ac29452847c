"""The training loss. An extra loss named in a recipe has the same signature as `decision_loss`."""

import math
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

from jeva.decisions.rules import tag_logits
from jeva.model.head import Decision


class Targets(NamedTuple):
    """The gold of a batch, against the same pool of options as its `Decision`."""

    mass: Tensor  # [B, P]; what a row lacks of 1 is none. For Tags, the probability that each applies
    any_of: Tensor  # [B], true where any option with mass is fully right
    allow_none: Tensor  # [B]


def decision_loss(decision: Decision, targets: Targets) -> Tensor:
    """[B]. Rows are masked and never branched on, so every rank's graph is the same."""
    wanted = targets.mass > 0
    cross_entropy = -(targets.mass * decision.log_shares.masked_fill(~wanted, 0)).sum(-1)
    # Other rows keep all their options here, because an empty logsumexp has a NaN gradient.
    acceptable = decision.log_shares.masked_fill(targets.any_of[:, None] & ~wanted, -math.inf)
    loss = torch.where(targets.any_of, -acceptable.logsumexp(-1), cross_entropy)
    if decision.coverage_logits is None:
        return loss
    coverage = F.binary_cross_entropy_with_logits(
        decision.coverage_logits, targets.mass.sum(-1), reduction="none"
    )
    return loss + targets.allow_none * coverage


def tags_loss(decision: Decision, mass: Tensor) -> Tensor:
    """[B], where each option's mass is the probability that it applies."""
    assert decision.coverage_logits is not None
    is_asked, top = decision.scores.isfinite(), decision.log_shares.amax(-1, keepdim=True)
    logits = tag_logits(decision.coverage_logits[:, None], decision.log_shares.masked_fill(~is_asked, 0), top)
    return (F.binary_cross_entropy_with_logits(logits, mass, reduction="none") * is_asked).sum(-1)


def ranked_probability_score(decision: Decision, mass: Tensor, levels: Tensor) -> Tensor:
    """[B], by how far the shares lie from the gold along a scale (Epstein, 1969).

    `levels` [B, P] numbers a Score's options from 1, and is 0 elsewhere.
    """
    excess = (decision.log_shares.exp() - mass) * (levels > 0)
    order = levels.argsort(dim=-1, stable=True)
    return excess.gather(-1, order).cumsum(-1).square().sum(-1)
