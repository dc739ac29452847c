"""What an encoder's sentence-transformers files declare: its pooling, its prompts and any further layers."""

from pathlib import Path
from typing import Any

from jeva.errors import JevaError
from jeva.files import to_json
from jeva.model.backbone import read_json
from jeva.model.config import ModelConfig

MODULES, SETTINGS, POOLING_FOLDER = "modules.json", "config_sentence_transformers.json", "1_Pooling"
# That library has no `decoder`, so it refuses such a folder instead of pooling it wrongly.
MODES = {"mean": "mean", "cls": "cls", "lasttoken": "last", "decoder": "decoder"}
OLDER_MODES = {"cls_token": "cls", "mean_tokens": "mean", "mean_sqrt_len_tokens": "mean"}
HARMLESS_MODULES = ("Transformer", "Pooling", "Normalize")


def as_declared(config: ModelConfig, revision: str | None) -> ModelConfig:
    """With the encoder's own pooling and prompts, where the recipe sets none."""
    name, asked = config.encoder, config.model_fields_set
    if not (modules := read_json(name, revision, MODULES)):
        return config
    by_kind = {module["type"].rpartition(".")[2]: module for module in modules}
    pooling = by_kind.get("Pooling") and read_json(
        name, revision, f"{by_kind['Pooling']['path']}/config.json"
    )
    settings = read_json(name, revision, SETTINGS) or {}
    prompts = settings.get("prompts") or {}
    usual = prompts.get(settings.get("default_prompt_name")) or ""
    before = {
        "state": prompts.get("query") or usual,
        "option": prompts.get("document") or prompts.get("passage") or prompts.get("corpus") or usual,
    }
    before = {role: text for role, text in before.items() if role not in config.templates.model_fields_set}
    changes: dict[str, Any] = {
        "templates": config.templates.model_copy(
            update={role: text + getattr(config.templates, role) for role, text in before.items() if text}
        )
    }
    if "pooling" not in asked:
        modes = _modes(pooling or {})
        lacking = [f"a {kind} layer" for kind in by_kind if kind not in HARMLESS_MODULES]
        lacking += [f"{' and '.join(modes)} pooling"] * (len(modes) > 1 or modes[0] not in MODES)
        if any(before.values()) and not (pooling or {}).get("include_prompt", True):
            lacking.append("pooling that leaves its prompt out")
        if lacking:
            raise JevaError(
                f"{name} declares {lacking[0]}, which jeva does not have, so its vectors would not be the "
                "published ones. Choose another encoder, or set model.pooling to use its transformer alone."
            )
        changes["pooling"] = MODES[modes[0]]
    return config.model_copy(update=changes)


def _modes(pooling: dict[str, Any]) -> list[str]:
    if named := pooling.get("pooling_mode"):
        return [named] if isinstance(named, str) else named
    flags = (
        key.removeprefix("pooling_mode_") for key, on in pooling.items() if "pooling_mode_" in key and on
    )
    return [OLDER_MODES.get(flag, flag) for flag in flags] or ["mean"]


def write_declaration(folder: Path, config: ModelConfig, width: int) -> None:
    """So that sentence-transformers pools an exported encoder as jeva does."""
    modules = [
        {"idx": index, "name": str(index), "path": path, "type": f"sentence_transformers.models.{kind}"}
        for index, (kind, path) in enumerate([("Transformer", ""), ("Pooling", POOLING_FOLDER)])
    ]
    mode = next(theirs for theirs, ours in MODES.items() if ours == config.pooling)
    prompts = {
        "query": config.templates.state.partition("{")[0],
        "document": config.templates.option.partition("{")[0],
    }
    (folder / POOLING_FOLDER).mkdir()
    for name, values in {
        MODULES: modules,
        SETTINGS: {"prompts": prompts},
        f"{POOLING_FOLDER}/config.json": {"word_embedding_dimension": width, "pooling_mode": mode},
    }.items():
        (folder / name).write_text(to_json(values), encoding="utf-8")
