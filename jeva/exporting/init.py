"""`jeva init`: an export that remembers a catalogue, made from files of options and no training rows."""

import logging
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from jeva.artifacts import manifest as manifests
from jeva.artifacts.metadata import ModelMetadata
from jeva.artifacts.opening import locate, open_model
from jeva.data.tables.options import ListedOptions, read_options
from jeva.decisions import Choice, Record, Tags
from jeva.decisions.questions import examples_of
from jeva.decisions.templates import Templates, Text
from jeva.errors import JevaError, LimitError, excerpt
from jeva.inference.catalogue import MAX_CATALOGUE, Encoding, catalogue_size, stored_encodings
from jeva.inference.model import encode_catalogue, load_runtime
from jeva.model.config import DEFAULT_ENCODER
from jeva.writing import sole_writer

logger = logging.getLogger(__name__)


def init(
    options: str | Path | Sequence[str | Path],
    out: str | Path,
    *,
    start_from: str | Path | None = None,
    encoder: str | Path | None = None,
    overwrite: bool = False,
    encoding: str | None = None,
) -> Path:
    """Write a model that chooses among the options in those files, and return its folder.

    With `start_from`, it is that export with these options in place of its own. `out` may be the same folder.
    """
    out, files = Path(out), [options] if isinstance(options, str | Path) else list(options)
    if not files or not all(isinstance(file, str | Path) for file in files):
        raise JevaError("Give the options as the path of a file, or a list of paths.")
    if start_from and encoder:
        raise JevaError("--from brings its own encoder. Leave out --encoder.")
    if export := locate(start_from) if start_from else None:
        manifests.check_rewrite(export, out, overwrite)
    else:
        manifests.check_destination(out, overwrite, [Path(encoder)] if encoder else [])
    listed = read_options(list(map(str, files)), encoding)
    with sole_writer(out):
        if export:
            _change_catalogue(export, out, listed, overwrite)
        else:
            _start(str(encoder or DEFAULT_ENCODER), out, listed)
    logger.info("Wrote %s, with %s options.", out, f"{len(listed.definitions):,}")
    return out


def _start(encoder: str, out: Path, listed: ListedOptions) -> None:
    metadata = _with_catalogue(ModelMetadata(is_router=True, wordings=[]), listed, Templates(state="{state}"))
    from jeva.exporting.untrained import write_untrained  # it needs torch, which `start_from` may not

    write_untrained(encoder, out, metadata)


def _change_catalogue(export: Path, out: Path, listed: ListedOptions, overwrite: bool) -> None:
    saved = open_model(export)
    metadata = _with_catalogue(
        saved.metadata, listed, saved.config.templates, has_gate=saved.config.head.gate
    )
    before, after = (_labels(one) for one in (saved.metadata, metadata))
    # An error reply that was saved in a list's place reads as a few options with definitions.
    is_odd = not listed.tools and len(after) < len(before)
    if is_odd and before.isdisjoint(after) and out.resolve() == export.resolve() and not overwrite:
        raise JevaError(
            f"These options, such as {excerpt(min(after))}, include none of the model's {len(before):,}. "
            "If they are to replace them all, pass --overwrite."
        )
    runtime, known = load_runtime(saved, None, None), dict[Text, Encoding]()
    with suppress(JevaError):  # a damaged catalogue is made anew
        known.update(stored_encodings(export, runtime))
    catalogue = encode_catalogue(runtime, metadata, known)
    manifest = manifests.read_manifest(export).model_copy(update={"metadata": metadata})
    manifests.rewrite_export(export, out, manifest, catalogue, overwrite=overwrite)
    logger.info("Added %d options, and retired %d.", len(after - before), len(before - after))


def _labels(metadata: ModelMetadata) -> set[str]:
    questions = (metadata.table_schema().questions or {}).values()
    return {label for one in questions if isinstance(one, Choice | Tags) for label in one.criteria}


def _with_catalogue(
    metadata: ModelMetadata, listed: ListedOptions, templates: Templates, *, has_gate: bool = True
) -> ModelMetadata:
    """The options replace those of its one Choice or Tags. If it has neither, it gains a Choice."""
    questions = dict(metadata.table_schema().questions or {})
    labelled = {name: one for name, one in questions.items() if isinstance(one, Choice | Tags)}
    if not labelled:
        name, thing = ("tool", "tool") if listed.tools else ("label", "option")
        wording = f"Which {thing} fits this request?" if templates.reads_question else None
        name += "_choice" * (name in questions)
        question: Choice | Tags = Choice(
            instructions=wording, criteria=listed.definitions, allow_null=has_gate
        )
    elif len(labelled) == 1:
        name, question = labelled.popitem()
    else:
        raise JevaError(
            f"The model asks {' and '.join(labelled)}, so it is not clear whose options these are. "
            "Give each request its own questions."
        )
    questions[name] = question = _with_listed(question, listed)
    if (size := catalogue_size(question)) > MAX_CATALOGUE:
        raise LimitError(
            f"The catalogue has {size:,} options and examples, and the limit is {MAX_CATALOGUE:,}. "
            "Divide it among several models."
        )
    changes = {
        "questions": Record("", questions).to_dict()["questions"],
        "tools": metadata.tools_among(questions)
        | {label: one.as_given for label, one in listed.tools.items()},
        "learnt_options": sorted(metadata.learnt_checksums(templates)),
    }
    return metadata.model_copy(update=changes)


def _with_listed(question: Choice | Tags, listed: ListedOptions) -> Choice | Tags:
    """A label that is listed bare keeps the definition and examples that it had."""
    criteria, examples = dict(listed.definitions), dict(listed.examples)
    for label in (label for label, text in listed.definitions.items() if not text and label not in examples):
        criteria[label] = question.criteria.get(label)
        if own := examples_of(question).get(label):
            examples[label] = own
    return question.model_copy(update={"criteria": criteria, "examples": examples or None})
