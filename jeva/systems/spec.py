"""A spec names a system: wrappers, outermost first, then a kind and an id, as in `runoff:lm:ID`."""

import pkgutil
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from jeva.artifacts.opening import OpenedModel, open_model
from jeva.errors import JevaError, excerpt, suggestion
from jeva.systems.base import System
from jeva.systems.cascade import Cascade
from jeva.systems.settings import SystemSettings
from jeva.systems.shortlist import NOT_DECOUPLED, Shortlist
from jeva.systems.wrappers import RULES, Memo, Wrapper

WRAPPERS = [*RULES, "shortlist", "cascade"]
FIRST_PASS = "first-pass"
# Imported on use: an endpoint, or scoring saved predictions, needs no torch.
LOADERS = {
    "jeva": "export:load",
    "lm": "language_model:load",
    "pipeline": "pipeline:load",
    "embedding": "embedding:load",
    "cross-encoder": "cross_encoder:load",
    "entailment": "cross_encoder:load_entailment",
    "openai": "remote.chat:load",
    "http": "remote.endpoint:load",
    "https": "remote.endpoint:load",
}


@dataclass(frozen=True)
class SystemSpec:
    """A model or a baseline of an evaluation, before it is loaded."""

    text: str
    wrappers: tuple[str, ...]
    kind: str
    location: str
    name: str
    is_first_pass: bool = False  # an export, without its second look
    is_model: bool = False
    is_named: bool = False  # by the user
    run: str | None = None  # only a checkpoint has a run and a step
    step: int | None = None

    def inspect(self, settings: SystemSettings) -> "OpenedModel | None":
        """Fail now if there is no such model. Return the Jeva model in it, if there is one."""
        shortlister = _shortlister(settings).open() if {"shortlist", "cascade"} & {*self.wrappers} else None
        if shortlister and shortlister.config.is_joint and "shortlist" in self.wrappers:
            raise JevaError(f"{NOT_DECOUPLED} Name a Jeva model first, or with --shortlister.")
        if self.kind == "jeva":
            return self.open()
        if self.kind in ("lm", "pipeline", "embedding", "cross-encoder", "entailment"):
            from jeva.model.backbone import resolve_commit

            resolve_commit(self.location, None)
        return shortlister

    def open(self) -> OpenedModel:
        """The export or run behind a `jeva:` spec."""
        return open_model(self.location)

    def load(self, settings: SystemSettings) -> System:
        loader = "export:load_first_pass" if self.is_first_pass else LOADERS[self.kind]
        load = pkgutil.resolve_name(f"jeva.systems.{loader}")
        return self.wrap(load(self.location, settings), settings)

    def wrap(self, system: System, settings: SystemSettings, shortlister: System | None = None) -> System:
        """A `shortlister` takes the place of the one that the settings name."""
        if self.wrappers:
            system = Memo(system)
        for word in reversed(self.wrappers):
            if word in ("shortlist", "cascade"):
                first = shortlister or _shortlister(settings).load(settings)
                system = (
                    Shortlist(system, first, settings.max_candidates)
                    if word == "shortlist"
                    else Cascade(system, first, settings.defer_below)
                )
            else:
                system = Wrapper(system, word, settings.max_candidates)
        return system


def _shortlister(settings: SystemSettings) -> SystemSpec:
    if settings.shortlister is None:
        raise JevaError(
            "A shortlist: or cascade: baseline needs a Jeva model. Give --model or --shortlister."
        )
    return parse_spec(f"jeva:{settings.shortlister}")


def parse_spec(text: str) -> SystemSpec:
    names = []
    word, _, rest = text.partition(":")
    while word in WRAPPERS:
        names.append(word)
        word, _, rest = rest.partition(":")
    if is_first_pass := word == FIRST_PASS:
        word, _, rest = rest.partition(":")
        if word != "jeva":
            raise JevaError(
                f"--baseline {excerpt(text, 120)}: only an export has a first pass. "
                f"Write {FIRST_PASS}:jeva:PATH, after any wrappers."
            )
    if word not in LOADERS or not rest:
        known = [*LOADERS, *WRAPPERS, FIRST_PASS]
        hint = f" {suggestion(word, known)}" if word and word not in LOADERS else ""
        raise JevaError(
            f"--baseline {excerpt(text, 120)}: expected wrappers, then a kind of system and its id, "
            f"as in runoff:lm:ID, cyclic:jeva:PATH or embedding:ID.{hint}"
        )
    location = f"{word}:{rest}" if word in ("http", "https") else rest
    return SystemSpec(text, tuple(names), word, location, name=text, is_first_pass=is_first_pass)


def parse_specs(
    models: Sequence[str], baselines: Sequence[str], names: Sequence[str], *, checkpoints: bool
) -> list[SystemSpec]:
    """The models, then the baselines. A run's checkpoints take its place, the newest first.

    A system whose name is empty goes by its spec.
    """
    models = list(dict.fromkeys(models))
    texts = [*(f"jeva:{model}" for model in models), *baselines]
    if len(set(texts)) < len(texts):
        raise JevaError("The same system is named twice.")
    if names and len(names) != len(texts):
        raise JevaError(f"names: give each of the {len(texts)} systems a name of its own.")
    specs = []
    for number, (text, name) in enumerate(zip(texts, names or [""] * len(texts), strict=True)):
        spec = replace(
            parse_spec(text), name=name or text, is_model=number < len(models), is_named=bool(name)
        )
        specs += (checkpoints and spec.is_model and _kept_checkpoints(spec)) or [spec]
    if checkpoints and not any(spec.run for spec in specs):
        raise JevaError(
            "--checkpoints needs a --model that is a run's folder, and found none with checkpoints."
        )
    return _with_distinct_names(specs)


def with_first_passes(specs: Sequence[SystemSpec], looking_twice: Collection[str]) -> list[SystemSpec]:
    """After the models, the first pass alone of each that is `looking_twice`, unless it is a baseline."""
    models, texts = [spec for spec in specs if spec.is_model], {spec.text for spec in specs}
    added = [_first_pass_of(model) for model in models if model.text in looking_twice]
    added = [spec for spec in added if spec.text not in texts]
    return _with_distinct_names([*models, *added, *specs[len(models) :]])


def _first_pass_of(model: SystemSpec) -> SystemSpec:
    def renamed(name: str) -> str:
        return f"{name}, first pass" if model.is_named else f"{FIRST_PASS}:{name}"

    run = model.run and renamed(model.run)
    text = f"{FIRST_PASS}:{model.text}"
    return replace(model, text=text, name=renamed(model.name), is_first_pass=True, is_model=False, run=run)


def _with_distinct_names(specs: list[SystemSpec]) -> list[SystemSpec]:
    names = [spec.name for spec in specs]
    if twice := [name for name in names if names.count(name) > 1]:
        raise JevaError(f"Two systems are called {excerpt(twice[0])}. Give each a name of its own.")
    return specs


def _kept_checkpoints(run: SystemSpec) -> list[SystemSpec]:
    from jeva.artifacts.checkpoints import checkpoint_folders, step_of  # it imports torch

    steps = {step_of(folder): folder for folder in checkpoint_folders(Path(run.location).expanduser())}
    return [
        replace(
            parse_spec(f"jeva:{folder}"),
            name=f"{run.name}, step {step}",
            is_model=True,
            is_named=run.is_named,
            run=run.name,
            step=step,
        )
        for step, folder in reversed(steps.items())
    ]
