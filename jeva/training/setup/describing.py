"""What a prepared run records of itself: its first checkpoint's state, and the texts that it trains on."""

from pathlib import Path
from typing import Any

import numpy as np

from jeva.artifacts.checkpoints import Checkpoint, CheckpointState
from jeva.artifacts.metadata import ModelMetadata
from jeva.artifacts.run_rows import TrainingTexts, hash_texts
from jeva.data.tasks import Task
from jeva.decisions import Record
from jeva.decisions.templates import OptionSet
from jeva.model.backbone import hash_weights, read_licence
from jeva.model.legibility import sampled_texts, scripts_of
from jeva.training.own_data.continuing import taught_options
from jeva.training.setup.kept_rate import false_alarm_of
from jeva.training.setup.preparation import Setup
from jeva.training.setup.resuming import carried_on, check_same_run, chosen_keys

UNKNOWN_DATA = [{"name": "unknown", "origin": "whatever the starting model was trained on"}]


def starting_state(
    setup: Setup, resumed: Checkpoint | None, run: Path, base_hash: str | None = None
) -> CheckpointState:
    """That of step 0, or of a checkpoint of this same run. Without `base_hash`, no weights are compared."""
    if not (checkpoint := resumed or setup.branch):
        return first_state(setup, base_hash or "")
    wanted = first_state(setup, base_hash or checkpoint.state.base_hash)
    check_same_run(checkpoint.state, wanted, run, is_branch=not resumed)
    return carried_on(checkpoint.state, wanted, is_branch=not resumed)


def first_state(setup: Setup, base_hash: str) -> CheckpointState:
    start, recipe = setup.start, setup.recipe.model_dump(mode="json")
    recipe["model"] |= start.config.model_dump(
        exclude={"encoder": True, "revision": True, "head": {"tuned_options"}}
    )
    return CheckpointState(
        step=0,
        model=start.config,
        tokenizer=start.tokenizer,
        base_hash=base_hash,
        start_hash=hash_weights(start.weights.items()) if start.weights else None,
        start_false_alarm=false_alarm_of(start.metadata),
        recipe=recipe,
        chosen=chosen_keys(setup.asked, recipe),
        data=setup.curriculum.fingerprints(),
        metadata=_metadata(setup, recipe),
        spans=[(span.stage.name, span.length) for span in setup.plan.schedule.spans],
    )


def training_hashes(setup: Setup) -> np.ndarray:
    """Of every text that the model will have been trained on, as far as that is known."""
    start, tasks = setup.start, setup.curriculum.training.values() if setup.plan.schedule.steps else []
    own = hash_texts(record.state for task in tasks for record in task.records)
    return np.union1d(own, TrainingTexts.of(start.origin, start.metadata).hashes)


def _metadata(setup: Setup, recipe: dict[str, Any]) -> ModelMetadata:
    curriculum, earlier, data = setup.curriculum, setup.start.metadata, setup.recipe.data
    config = setup.start.config
    own, learns = curriculum.own, setup.plan.schedule.steps > 0
    calibration, is_fitted_again = earlier.calibration, setup.recipe.validation.calibrate
    if calibration and not curriculum.offsets_only and (learns or is_fitted_again):
        calibration = None if is_fitted_again else earlier.temperatures()
    questions, tasks = curriculum.questions or {}, list(curriculum.training.values()) if learns else []
    is_continued = bool(own and own.questions)

    wordings = [*curriculum.wordings(), *(earlier.wordings or () if is_continued else ())]
    scripts = (scripts_of(sampled_texts([record.state for record in task.records])) for task in tasks)
    return ModelMetadata(
        name=setup.recipe.name,
        base_model=earlier.base_model,
        licence=earlier.licence if setup.recipe.start_from else read_licence(config.encoder, config.revision),
        questions=Record("", questions).to_dict()["questions"] or None,
        wordings=None if setup.plan.templates.reads_question else list(dict.fromkeys(wordings))[:100],
        tools=earlier.tools_among(questions) | (own.tools if own and questions else {}),
        is_router=earlier.is_router,
        calibration=calibration,
        trained_on=[
            *(UNKNOWN_DATA if earlier.trained_on is None else earlier.trained_on),
            *(curriculum.cards if learns else []),
        ],
        learnt_options=sorted(_learnt_options(setup, tasks)),
        has_other_skills=bool(own and own.has_other_skills),
        scripts=sorted(set(earlier.scripts or ()).union(*scripts)),
        file_sizes=[*earlier.file_sizes, *([own.size] if own and learns else [])],
        reading=earlier.reading
        | (own.reading if own and questions else {"named_columns": False})
        | (data.model_dump(include={"text_column", "none_label"}, exclude_defaults=True) if data else {}),
        recipe=recipe,
    )


def _learnt_options(setup: Setup, tasks: list[Task]) -> set[int]:
    """The checksums of the remembered options that have had training rows."""
    own, questions, templates = setup.curriculum.own, setup.curriculum.questions or {}, setup.plan.templates
    taught = taught_options(record for task in tasks if questions for record in task.records)
    taught.update(own.without_rows if own else ())
    earlier = set() if own and own.questions else setup.start.metadata.learnt_checksums(templates)
    learnt = set()
    for name, question in questions.items():
        options = OptionSet(question, templates)
        checksums = options.checksums()
        learnt |= earlier.intersection(checksums)
        learnt |= {checksums[slot] for label, slot in options.slots.items() if (name, label) in taught}
    return learnt
