"""The README of an export, in the hub's model card format."""

import re
from collections.abc import Iterable, Sequence
from typing import Any

import yaml
from huggingface_hub import EvalResult, ModelCardData

from jeva import markup
from jeva.artifacts.metadata import ModelMetadata
from jeva.artifacts.publishing import is_hub_model
from jeva.decisions import Choice, Tags
from jeva.model.config import ModelConfig

MOST_LABELS = 500
NO_HUB_ID = "unknown"  # the format requires a type
LOADING = 'import jeva\n\nmodel = jeva.Jeva.from_pretrained("path/to/this/folder")'
ASKING_ITS_OWN = 'print(model.system_one("Your text").answers)'
ASKING = (
    'question = jeva.Choice(instructions="Who handles this?", criteria={"billing": "Charges and refunds"}, '
    'allow_null=True)\nprint(model.system_one("I was charged twice.", {"team": question}).answers)'
)
METRIC_TYPES = {"accuracy": "accuracy", "micro_f1": "f1", "none_auroc": "roc_auc"}  # as the hub names them


def model_card(config: ModelConfig, metadata: ModelMetadata, *, onnx_dtype: str | None = None) -> str:
    sections = [
        f"---\n{_header(metadata).to_yaml()}\n---",
        f"# {markup.markdown(metadata.name)}",
        "A decision model that answers typed questions about a state, after Li and Wang "
        "(arXiv 2610.18773). It was made with jeva, an independent implementation, from "
        f"{markup.markdown(metadata.base_model or 'an unnamed encoder')}, "
        "whose licence applies to these weights too.",
        f"```python\n{LOADING}\n{ASKING_ITS_OWN if metadata.questions else ASKING}\n```",
        _calibration(metadata),
    ]
    if onnx_dtype:
        sections.append(
            f"This export is for ONNX Runtime, with its encoder in {onnx_dtype}. It needs no torch."
        )
    if config.is_joint:
        sections.append(
            "It is a joint model, made as a control: it reads the options in one sequence with the state, "
            "so their order can change its answer."
        )
    if not config.templates.reads_question:
        sections.append(
            "It is a single-question model: it reads the state and the options, and not the question."
        )
    if metadata.trained_on:
        columns = ("name", "origin", "licence", "labelled_by")
        rows = ([source.get(column) or "not stated" for column in columns] for source in metadata.trained_on)
        sections += ["## Training data", _table(["Source", "Origin", "Licence", "Labelled by"], rows)]
    if metadata.validation:
        metrics = (
            [
                name
                + (" ({graded:,} of {of:,} options)".format(**own) if (own := result.get("options")) else ""),
                result["rows"],
                _percent(result["accuracy"]),
                _percent(result["majority"]),
                _percent(result["none_auroc"]),
            ]
            for name, result in metadata.validation.items()
        )
        later = " and quantising" if onnx_dtype == "int8" else ""
        sections += [
            "## Results",
            f"On validation rows, before merging{later}. These are not test results.",
            _table(["Source", "Rows", "Top-1 accuracy", "Majority or chance", "None AUROC"], metrics),
        ]
    if metadata.recipe:
        recipe = yaml.safe_dump(metadata.recipe, sort_keys=False, allow_unicode=True)
        fence = "`" * max(3, *(len(run) + 1 for run in re.findall("`*", recipe)))
        sections += ["## Recipe", f"{fence}yaml\n{recipe}{fence}"]
    return "\n\n".join(sections) + "\n"


def _header(metadata: ModelMetadata) -> ModelCardData:
    results = [
        EvalResult(
            task_type="text-classification",
            metric_type=kind,
            metric_value=round(own[key], 4),
            metric_name="top-1 accuracy" if key == "accuracy" else key,
            **_data_set(task, metadata),
        )
        for task, own in metadata.validation.items()
        for key, kind in METRIC_TYPES.items()
        if own.get(key) is not None
    ]
    questions = (metadata.table_schema().questions or {}).items()
    labels = {
        name: list(one.options)
        for name, one in questions
        if isinstance(one, Choice | Tags) and len(one.options) <= MOST_LABELS
    }
    return ModelCardData(
        library_name="jeva",
        tags=["decision-model", "system-one"],
        pipeline_tag="text-classification",
        base_model=metadata.base_model if is_hub_model(metadata.base_model) else None,
        license=metadata.licence,
        model_name=metadata.name if results else None,
        eval_results=results or None,
        labels=labels or None,
    )


def _data_set(task: str, metadata: ModelMetadata) -> dict[str, Any]:
    """The hub links a result to the data set that its type names. The split is ours, and not the hub's."""
    cards = {card.get("name"): card for card in metadata.trained_on or [] if card.get("is_hub")}
    card = cards.get(task) or cards.get(task.rpartition(", ")[0]) or {}  # a source's second task has a suffix
    hub, _, config = card.get("origin", NO_HUB_ID).partition(" (")
    return {
        "dataset_name": task,
        "dataset_type": hub,
        "dataset_config": config.removesuffix(")") or None,
        "dataset_revision": card.get("revision"),
        "dataset_split": f"validation ({task})",
    }


def _calibration(metadata: ModelMetadata) -> str:
    fitted = metadata.calibration
    if fitted and fitted.shifts and not fitted.rows:
        return (
            "**Uncalibrated:** its temperatures and none threshold were set by a rule, with no labelled rows."
        )
    if not (fitted and fitted.rows):
        return "**Uncalibrated:** its temperatures and none threshold were not fitted on held-out rows."
    if fitted.false_alarm is None:
        return f"It was calibrated on {fitted.rows:,} held-out rows."
    if fitted.option_count is None:
        return (
            f"Its none threshold was set for {fitted.false_alarm:.1%} false alarms, "
            f"on {fitted.rows:,} rows whose right option training never saw."
        )
    return (
        f"Its none threshold was set for {fitted.false_alarm:.1%} false alarms, "
        f"on {fitted.rows:,} rows with {'up to ' * bool(fitted.shifts)}{fitted.option_count:,} options."
    )


def _percent(fraction: float | None) -> str:
    return "" if fraction is None else f"{fraction:.1%}"


def _table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    return markup.table(header, [list(map(markup.markdown, row)) for row in rows])
