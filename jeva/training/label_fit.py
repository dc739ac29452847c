"""The start of a run on a user's file: a vector for each label, fitted on the frozen encoder's vectors."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import torch
import torch.nn.functional as F
from scipy.sparse import csr_array
from torch import Tensor, nn

from jeva.calibration.none_threshold import Gate, fit_gate
from jeva.data.sampling import BatchPlan, target_slots
from jeva.data.schedule import generator
from jeva.decisions import Choice, Tags
from jeva.decisions.templates import OptionSet, Text
from jeva.inference.embedder import Embedder
from jeva.model.head import raw_temperature
from jeva.training.own_data.scarce_classes import coded_labels
from jeva.training.own_data.tasks import EARLIER_SOURCE
from jeva.training.recipe import OWN_SOURCE
from jeva.training.runtime import TrainingRuntime
from jeva.training.setup.preparation import Setup

ROWS_A_LABEL = 256  # more would hardly move its vector
READ_AT_ONCE = 2048  # states
STEPS, BATCH_ROWS, TEMPERATURE = 60, 1024, 0.05
VECTOR_RATE, MAP_RATE = 0.005, 0.002
VECTOR_PRIOR, MAP_PRIOR = 10, 3  # nats for each squared step from the start, so that few rows move it little
OWN_TEXT = 0.5  # its weight in a vector's start, beside the mean of its rows
BARE, MIXED = 0.7, 0.3  # the weights of the losses in which all options, or only some, are bare texts
GATE_TEMPERATURES = (0.02, 0.1)
OFFSETS, PROJECTIONS = "head.offsets.table", ("head.state_projection.weight", "head.option_projection.weight")


class Batch(NamedTuple):
    states: Tensor  # [B, D]
    mass: Tensor  # [B, P]
    asked: Tensor  # [B, P]
    is_tags: Tensor  # [B]


class Rows(NamedTuple):
    """Labelled states, against one pool of P options."""

    states: Tensor  # [N, D]
    mass: csr_array  # [N, P]
    question: Tensor  # [N], as an index into the next two
    asked: Tensor  # [Q, P], whether a question has an option
    is_tags: Tensor  # [Q]

    def batch(self, rng: np.random.Generator) -> Batch:
        indices = rng.permutation(len(self.states))[:BATCH_ROWS]
        mass, question = torch.from_numpy(self.mass[indices].toarray()), self.question[indices]
        return Batch(self.states[indices], mass, self.asked[question], self.is_tags[question])


class Classifier(nn.Module):
    """A cosine classifier. One map moves states and texts alike, so it also serves reworded labels."""

    def __init__(self, rows: Rows, texts: Tensor, is_fitted: Tensor, is_worded: Tensor) -> None:
        """Of the P options, those that are not worded are codes, whose texts say nothing."""
        super().__init__()
        means = F.normalize(torch.from_numpy(rows.mass.T @ rows.states.numpy()), dim=-1)
        self.rows, self.texts, self.is_fitted, self.is_worded = rows, texts, is_fitted, is_worded
        self.start = F.normalize(means + OWN_TEXT * is_worded[:, None] * texts, dim=-1)
        self.vectors = nn.Parameter(self.start.clone())
        self.change = nn.Parameter(torch.zeros(texts.shape[1], texts.shape[1]))  # the map, less the identity
        self.threshold = nn.Parameter(torch.zeros(()))  # the cosine from which a label of Tags applies

    def mapped(self, vectors: Tensor) -> Tensor:
        return F.normalize(vectors + vectors @ self.change.T, dim=-1)

    def options(self) -> tuple[Tensor, Tensor]:
        """Each [P, D]: with the fitted vectors, and as bare texts."""
        bare = self.mapped(self.texts)
        return torch.where(self.is_fitted[:, None], F.normalize(self.vectors, dim=-1), bare), bare

    def loss(self, batch: Batch) -> Tensor:
        states = self.mapped(batch.states)
        fitted, bare = ((states @ options.T - self.threshold) / TEMPERATURE for options in self.options())
        # An option that is added later is a bare text. Right or wrong, it must compare fairly with the rest.
        is_right, every = batch.mass > 0, torch.ones_like(self.is_worded)
        loss = (
            _cross_entropy(fitted, batch, every)
            + BARE * _cross_entropy(bare, batch, self.is_worded)
            + MIXED * _cross_entropy(torch.where(is_right, fitted, bare), batch, every)
            + MIXED * _cross_entropy(torch.where(is_right, bare, fitted), batch, self.is_worded)
        )
        moved = F.normalize(self.vectors, dim=-1) - self.start
        prior = VECTOR_PRIOR * moved.square().sum() + MAP_PRIOR * self.change.square().sum()
        return loss + prior / len(self.rows.states)

    @torch.enable_grad()
    def fit(self, rng: np.random.Generator, *, with_map: bool) -> None:
        self.change.requires_grad_(with_map)
        if self.rows.is_tags.any():
            self.threshold.data.fill_(self.gate(rng, for_tags=True).threshold)
        optimizer = torch.optim.Adam([self.vectors, self.threshold], VECTOR_RATE)
        optimizer.add_param_group({"params": [self.change], "lr": MAP_RATE})
        schedule = torch.optim.lr_scheduler.LinearLR(optimizer, 1, 0.1, STEPS)
        for _ in range(STEPS):
            optimizer.zero_grad()
            self.loss(self.rows.batch(rng)).backward()
            optimizer.step()
            schedule.step()

    @torch.no_grad()
    def gate(self, rng: np.random.Generator, *, for_tags: bool) -> Gate:
        """It tells right labels from wrong ones, or a Choice's best score from its best wrong one."""
        states, mass, asked, _ = self.rows.batch(rng)
        scores = (self.mapped(states) @ self.options()[0].T).masked_fill(~asked, -1)
        if for_tags:
            return fit_gate(scores[asked].numpy(), mass[asked].numpy(), GATE_TEMPERATURES)
        best = torch.cat([scores.amax(-1), scores.masked_fill(mass > 0, -1).amax(-1)])
        return fit_gate(best.numpy(), np.repeat([1, 0], len(states)), GATE_TEMPERATURES)


def _cross_entropy(logits: Tensor, batch: Batch, counted: Tensor) -> Tensor:
    """Over a Choice's options, or of each label of Tags. Only the `counted` [P] options add to it."""
    losses = -batch.mass * logits.masked_fill(~batch.asked, -torch.inf).log_softmax(-1).where(batch.asked, 0)
    if batch.is_tags.any():
        each = F.binary_cross_entropy_with_logits(logits, batch.mass, batch.asked.float(), reduction="none")
        losses = each.where(batch.is_tags[:, None], losses)
    return (losses * counted).sum(-1).mean()


def fitted_weights(
    setup: Setup, runtime: TrainingRuntime, weight: Callable[[str], Tensor]
) -> dict[str, Tensor]:
    """The head's weights that the fit replaces. Every rank calls it, and `weight` gives any present one."""
    embedder, head, settings = Embedder(runtime, truncate=True), runtime.network.head, runtime.config.head
    rows, pool, codes = _labelled_rows(embedder, setup.plan)
    texts = torch.stack(embedder.options(pool))[:, : head.width].cpu()
    # A head that has been trained or fitted, or whose scores are no cosines, gains only the labels' vectors.
    is_plain = not (setup.start.weights or setup.fits_start or settings.final_norm) and settings.unit_state
    weights = {name: weight(name) for name in [OFFSETS, *(PROJECTIONS if is_plain else ())]}

    def fit() -> dict[str, Tensor]:
        assert head.offsets
        rng, keys = generator(setup.plan.seed, "label fit"), setup.fitted_options
        is_fitted, is_worded = torch.tensor([(text in keys, text not in codes) for text in pool]).T
        classifier = Classifier(rows, texts, is_fitted, is_worded)
        classifier.fit(rng, with_map=is_plain)
        for text, vector, bare in zip(pool, *classifier.options(), strict=True):
            weights[OFFSETS][[head.offsets.row_of[key] for key in keys.get(text, ())]] = vector - bare
        for name in PROJECTIONS if is_plain else ():
            weights[name] += classifier.change @ weights[name]
        if is_plain and head.coverage:
            threshold, temperature = classifier.gate(rng, for_tags=(only_tags := bool(rows.is_tags.all())))
            weights["head.coverage.threshold"] = torch.tensor([threshold])
            weights["head.coverage.temperature.raw"] = raw_temperature(temperature, settings.min_temperature)
            if only_tags:  # with equal temperatures, a label's chance depends on its own score alone
                weights["head.temperature.raw"] = weights["head.coverage.temperature.raw"].clone()
        return weights

    return runtime.ranks.on_main(fit)


def _labelled_rows(embedder: Embedder, plan: BatchPlan) -> tuple[Rows, list[Text], set[Text]]:
    """The file's answered rows and any that are replayed, the pool of their options, and the codes in it."""
    tasks = [plan.tasks[name] for name in (OWN_SOURCE, EARLIER_SOURCE) if name in plan.tasks]
    examples = [one for task in tasks for one in task if isinstance(one.question, Choice | Tags)]
    questions = {id(one.question): one.question for one in examples}
    sets = {key: OptionSet(question, plan.templates) for key, question in questions.items()}
    pool = list(dict.fromkeys(text for options in sets.values() for text in options.texts))
    codes = {
        own.texts[own.slots[label]] for key, own in sets.items() for label in coded_labels(questions[key])
    }
    column_of, number_of = ({key: index for index, key in enumerate(own)} for own in (pool, sets))
    asked = torch.zeros(len(sets), len(pool), dtype=torch.bool)
    for key, options in sets.items():
        asked[number_of[key], [column_of[text] for text in options.texts]] = True

    states, numbers, cells = list[Text](), list[int](), list[tuple[float, int, int]]()
    uses, most = np.zeros(len(pool), int), min(ROWS_A_LABEL, max(STEPS * BATCH_ROWS // len(pool), 8))
    for index in generator(plan.seed, "label rows").permutation(len(examples)):
        example = examples[index]
        options = sets[id(example.question)]
        target = {
            column_of[options.texts[slot]]: part
            for slot, part in target_slots(example, options).items()
            if part
        }
        if any(uses[column] < most for column in target):
            uses[list(target)] += 1
            total = 1 if isinstance(example.question, Tags) else sum(target.values())
            cells += [(part / total, len(states), column) for column, part in target.items()]
            states.append(plan.templates.render_state(example.state, example.question))
            numbers.append(number_of[id(example.question)])
    parts, *places = zip(*cells, strict=True)
    mass = csr_array((parts, tuple(places)), (len(states), len(pool)), np.float32)
    batches = (states[start : start + READ_AT_ONCE] for start in range(0, len(states), READ_AT_ONCE))
    vectors = torch.cat([embedder.states(batch)[0].cpu() for batch in batches])
    is_tags = torch.tensor([isinstance(question, Tags) for question in questions.values()])
    return Rows(vectors, mass, torch.tensor(numbers), asked, is_tags), pool, codes
