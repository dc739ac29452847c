"""A spec names a system: wrappers, outermost first, then a kind and an id, as in `runoff:lm:ID`."""

import pkgutil
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from jeva.artifacts.metadata import ModelMetadata
from jeva.artifacts.opening import OpenedModel, open_model
from jeva.errors import JevaError, excerpt, suggestion
from jeva.evaluation.settings import EvalSettings
from jeva.evaluation.systems import wrappers
from jeva.evaluation.systems.base import System
from jeva.evaluation.systems.wrappers import NOT_DECOUPLED, Shortlist

WRAPPERS: dict[str, type[wrappers.Wrapper]] = {
    "listwise": wrappers.Listwise,
    "sorted": wrappers.Sorted,
    "cyclic": wrappers.Cyclic,
    "pointwise": wrappers.Pointwise,
    "runoff": wrappers.Runoff,
    "shortlist": Shortlist,
    "with-question": wrappers.WithQuestion,
    "none-option": wrappers.NoneOption,
    "none-noul": wrappers.NoneNoul,
    "arbitrary-labels": wrappers.ArbitraryLabels,
    "divide-empty": wrappers.DivideEmptyState,
    "ignore-labels": wrappers.IgnoreLabels,
    "flag-disagreement": wrappers.FlagDisagreement,
}

# Imported on use: an endpoint, or scoring saved predictions, needs no torch.
LOADERS = {
    "jeva": "export:load",
    "lm": "language_model:load",
    "pipeline": "pipeline:load",
    "embedding": "embedding:load",
    "cross-encoder": "cross_encoder:load",
    "entailment": "cross_encoder:load_entailment",
    "http": "endpoint:load",
    "https": "endpoint:load",
}


@dataclass(frozen=True)
class Spec:
    """A parsed `--baseline`."""

    text: str
    wrappers: tuple[str, ...]
    kind: str
    location: str

    def inspect(self, settings: EvalSettings) -> ModelMetadata | None:
        """Fail now if there is no such model. Return what its export, if it has one, knows of itself."""
        shortlister = _shortlister(settings).open() if "shortlist" in self.wrappers else None
        if shortlister and shortlister.config.is_joint:
            raise JevaError(f"{NOT_DECOUPLED} Name a Jeva model first, or with --shortlister.")
        if self.kind == "jeva":
            return self.open().metadata
        if self.kind in ("lm", "pipeline", "embedding", "cross-encoder", "entailment"):
            from jeva.model.backbone import resolve_commit

            resolve_commit(self.location, None)
        return shortlister.metadata if shortlister else None

    def open(self) -> OpenedModel:
        """The export or run behind a `jeva:` spec."""
        return open_model(self.location)

    def load(self, settings: EvalSettings) -> System:
        load = pkgutil.resolve_name(f"jeva.evaluation.systems.{LOADERS[self.kind]}")
        return self.wrap(load(self.location, settings), settings)

    def wrap(self, system: System, settings: EvalSettings, shortlister: System | None = None) -> System:
        """A `shortlister` takes the place of the one that the settings name."""
        if self.wrappers:
            system = wrappers.Memo(system)
        for name in reversed(self.wrappers):
            if name == "runoff":
                system = wrappers.Runoff(system, settings.max_candidates)
            elif name == "shortlist":
                first = shortlister or _shortlister(settings).load(settings)
                system = Shortlist(system, first, settings.max_candidates)
            else:
                system = WRAPPERS[name](system)
        return system


def _shortlister(settings: EvalSettings) -> Spec:
    if settings.shortlister is None:
        raise JevaError("A shortlist: baseline needs a Jeva model. Give --model or --shortlister.")
    return parse_spec(f"jeva:{settings.shortlister}")


def parse_spec(text: str) -> Spec:
    names = []
    word, _, rest = text.partition(":")
    while word in WRAPPERS:
        names.append(word)
        word, _, rest = rest.partition(":")
    if word not in LOADERS or not rest:
        hint = f" {suggestion(word, [*LOADERS, *WRAPPERS])}" if word and word not in LOADERS else ""
        raise JevaError(
            f"--baseline {excerpt(text, 120)}: expected wrappers, then a kind of system and its id, "
            f"as in runoff:lm:ID, cyclic:jeva:PATH or embedding:ID.{hint}"
        )
    return Spec(text, tuple(names), word, f"{word}:{rest}" if word in ("http", "https") else rest)


class Entrant(NamedTuple):
    """A system, before it is loaded. Only a checkpoint has a run and a step."""

    spec: Spec
    name: str
    is_model: bool
    run: str | None = None
    step: int | None = None


def line_up(
    models: Sequence[str], baselines: Sequence[str], names: Sequence[str], *, checkpoints: bool
) -> list[Entrant]:
    """The models, then the baselines. A run's checkpoints take its place, the newest first."""
    models = list(dict.fromkeys(models))
    texts = [*(f"jeva:{model}" for model in models), *baselines]
    if len(set(texts)) < len(texts):
        raise JevaError("The same system is named twice.")
    if names and not len(names) == len(set(names)) == len(texts):
        raise JevaError(f"names: give each of the {len(texts)} systems a name of its own.")
    entrants = []
    for number, (text, name) in enumerate(zip(texts, names or texts, strict=True)):
        entrant = Entrant(parse_spec(text), name, is_model=number < len(models))
        entrants += (checkpoints and entrant.is_model and _kept_checkpoints(entrant)) or [entrant]
    if checkpoints and not any(entrant.run for entrant in entrants):
        raise JevaError(
            "--checkpoints needs a --model that is a run's folder, and found none with checkpoints."
        )
    return entrants


def _kept_checkpoints(run: Entrant) -> list[Entrant]:
    from jeva.artifacts.checkpoints import checkpoint_folders, step_of  # it imports torch

    return [
        Entrant(
            parse_spec(f"jeva:{folder}"),
            f"{run.name}, step {step_of(folder)}",
            True,
            run.name,
            step_of(folder),
        )
        for folder in reversed(checkpoint_folders(Path(run.spec.location).expanduser()))
    ]
