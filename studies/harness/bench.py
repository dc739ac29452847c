"""What a study measures with: cached runs and evaluations, at full size or at a smoke test's."""

import hashlib
import json
import time
import zlib
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple
from unittest.mock import patch

import numpy as np
import torch
from pandas import DataFrame
from transformers import AutoConfig, AutoModel, AutoModelForCausalLM, AutoModelForSeq2SeqLM

import jeva
from jeva.evaluation import run as asking
from jeva.evaluation.scoring.results import Results
from jeva.model.random_models import byte_tokenizer, random_config
from jeva.training.recipe import OWN_DATA_RECIPE, load_recipe

Table = list[list[str]]  # the header, and then the rows

MINILM, FLAN_T5 = "sentence-transformers/all-MiniLM-L6-v2", "google/flan-t5-base"
SMOLLM2, QWEN = "HuggingFaceTB/SmolLM2-1.7B-Instruct", "Qwen/Qwen3.5-4B"
FAMILIES = {MINILM: "bert", FLAN_T5: "t5", SMOLLM2: "llama", QWEN: "qwen3.5"}
UNTRAINED = {"train.max_steps": 0}
SMOKE_ROWS = 4
TINY = {
    "model.head.width": 16,
    "model.head.heads": 2,
    "train.batch_size": 6,
    "train.start_rows": 24,
    "train.precision": "float32",
    "train.truncate": True,
}


class Trained(NamedTuple):
    run: Path
    seconds: float  # of CPU time


@dataclass(frozen=True)
class Bench:
    """Studies that ask for the same run share it, and an interrupted study resumes."""

    folder: Path
    is_smoke: bool = False

    def model(self, name: str) -> str:
        family = FAMILIES.get(name) or ("t5" if "t5" in name else "llama")
        return tiny_model(family, self.folder) if self.is_smoke else name

    def size(self, count: int) -> int:
        return min(count, SMOKE_ROWS) if self.is_smoke else count

    def sample(self, rows: DataFrame, count: int | None = None) -> DataFrame:
        """Rows to grade: all, or a seeded sample."""
        count = self.size(count or len(rows))
        return rows if count >= len(rows) else rows.sample(count, random_state=0)

    def train(self, recipe: str | Path | DataFrame, *changes: Mapping[str, Any]) -> Trained:
        """Train a recipe, or `own-data` on a file or a frame."""
        overrides = {key: value for change in changes for key, value in change.items()}
        if self.is_smoke:
            named = load_recipe(recipe).model.encoder if isinstance(recipe, str) else MINILM
            steps = min(overrides.get("train.max_steps", 5), 5)
            overrides |= TINY | {"train.max_steps": steps, "validation.false_alarm": None}
            overrides["model.encoder"] = self.model(overrides.get("model.encoder", named))
            overrides["validation.rows"] = 12 if isinstance(recipe, str) else 100  # int8's check needs 100
            if "start_from" in overrides:  # it brings its own model
                overrides = {key: value for key, value in overrides.items() if not key.startswith("model.")}
        run = self.folder / digest(recipe.to_json() if isinstance(recipe, DataFrame) else recipe, overrides)
        if isinstance(recipe, Path):
            recipe, overrides = OWN_DATA_RECIPE, overrides | {"data.file": str(recipe)}
        clock = run.with_suffix(".json")
        spent = json.loads(clock.read_text()) if clock.exists() else {"seconds": 0, "finished": False}
        if not spent["finished"]:
            self.folder.mkdir(parents=True, exist_ok=True)
            began = time.process_time()
            try:
                jeva.train(recipe, overrides, out=run)
                spent["finished"] = True
            finally:
                spent["seconds"] += time.process_time() - began
                clock.write_text(json.dumps(spent))
        return Trained(run, spent["seconds"])

    def once(self, key: Any, work: Callable[[], Any]) -> Any:
        """Its result is kept as JSON."""
        if not (path := self.folder / f"once-{digest(key)}.json").exists():
            self.folder.mkdir(parents=True, exist_ok=True)
            path.write_text(json.dumps(work()))
        return json.loads(path.read_text())

    def evaluate(self, target: str | Path, *systems: str, **settings: Any) -> Results:
        """Systems are named by their specs. Latency is in CPU time, which other jobs change little."""
        settings |= {"truncate": True, "show": False} | ({"limit": SMOKE_ROWS} if self.is_smoke else {})
        with patch.object(asking, "perf_counter", time.process_time):
            return jeva.evaluate(target, out=self.folder / "answers", baselines=systems, **settings)


def tiny_model(family: str, folder: Path) -> str:
    """The family's real class, with weights that are the same on every machine and in every version."""
    if not (path := folder / f"tiny-{family}").exists():
        sizes = {"hidden_size": 32, "num_hidden_layers": 2, "num_attention_heads": 2}
        if family == "t5":
            sizes |= {"num_decoder_layers": 2, "d_kv": 8, "d_ff": 32, "decoder_start_token_id": 0}
        else:
            sizes |= {"intermediate_size": 32}
        is_qwen = family == "qwen3.5"
        config = random_config("random:qwen3.5-tiny") if is_qwen else AutoConfig.for_model(family, **sizes)
        tokenizer = byte_tokenizer()
        tokenizer.add_tokens(["Yes", "No", "yes", "no", " Yes", " No"])
        config.vocab_size = len(tokenizer)
        builder = {"bert": AutoModel, "t5": AutoModelForSeq2SeqLM}.get(family, AutoModelForCausalLM)
        model = builder.from_config(config)
        for name, weight in model.named_parameters():
            if weight.ndim > 1 or name.endswith(("A_log", "dt_bias")):
                draws = np.random.RandomState(zlib.crc32(name.encode())).uniform(-0.2, 0.2, weight.shape)
                weight.data.copy_(torch.from_numpy(draws))
        model.save_pretrained(path)
        tokenizer.save_pretrained(path)
    return str(path)


def digest(*values: Any) -> str:
    return hashlib.sha256(json.dumps(values, sort_keys=True, default=str).encode()).hexdigest()[:16]
