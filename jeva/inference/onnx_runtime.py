"""Inference with ONNX Runtime, on the CPU and without torch."""

import hashlib
import os
import platform
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import onnxruntime

from jeva.artifacts.manifest import ENCODER_GRAPH, FEATURES_GRAPH, HEAD_GRAPH, OnnxExport
from jeva.errors import JevaError, damaged_file
from jeva.inference.runtime import HeadOutput, Runtime
from jeva.model.chunks import plan_chunks
from jeva.model.tokenizer import Role, Tokens, option_key
from jeva.model.windows import relevance_logits

CHUNK_TOKENS = 512  # larger calls are no faster, and the session keeps the memory of its largest
CHUNK_OPTIONS = 512


class OnnxRuntime(Runtime):
    device_type = "cpu"

    def __init__(self, export: OnnxExport, device: str | None = None, dtype: str | None = None) -> None:
        if device not in (None, "auto", "cpu"):
            raise JevaError(
                f"{export.origin} is an ONNX export, which runs on the CPU and not on {device!r}."
            )
        if dtype not in (None, "auto", export.dtype):
            raise JevaError(
                f"{export.origin} is an ONNX export in {export.dtype}, so it cannot run in {dtype!r}."
            )
        export.check_graphs()
        self.config, self.tokenize = export.config, export.text_tokenizer()
        self.dtype = np.dtype(export.dtype)
        self._export, self._threads = export, _thread_count()
        self._encoder, self._features, self._head = (
            _session(export.origin / graph, self._threads)
            for graph in (ENCODER_GRAPH, FEATURES_GRAPH, HEAD_GRAPH)
        )
        self.width = self._features.get_inputs()[0].shape[1]

    def states(self, tokens: Sequence[Tokens]) -> np.ndarray:
        return self._encode(tokens, "state")

    def options(self, tokens: Sequence[Tokens]) -> list[np.ndarray]:
        vectors, offsets = self._encode(tokens, "option"), self._export.onnx.offsets
        for row, text in enumerate(tokens) if offsets else ():
            vectors[row] += offsets.get(option_key(text.ids), 0)
        return self.features(list(vectors))

    def relevance(self, windows: np.ndarray) -> np.ndarray | None:
        direction = self._export.onnx.relevance
        return relevance_logits(windows, np.array(direction, np.float32)) if direction else None

    def word_weight(self) -> float:
        return self._export.onnx.word_weight

    def features(self, vectors: Sequence[np.ndarray]) -> list[np.ndarray]:
        batches = (np.array(vectors[at : at + CHUNK_OPTIONS]) for at in range(0, len(vectors), CHUNK_OPTIONS))
        return [
            row for batch in batches for row in self.from_numpy(*self._features.run(None, {"options": batch}))
        ]

    def decide(self, states: np.ndarray, features: np.ndarray, counts: np.ndarray) -> HeadOutput:
        inputs = {"states": states, "features": features, "counts": counts.astype(np.float32)}
        log_shares, *coverage = self._head.run(None, inputs)
        return HeadOutput(log_shares, coverage[0] if coverage else None)

    def stack(self, features: Sequence[np.ndarray]) -> np.ndarray:
        return np.array(features)

    to_numpy = stack

    def from_numpy(self, features: np.ndarray) -> list[np.ndarray]:
        return [row.copy() for row in features]

    def hash_weights(self) -> str:
        onnx, fitted = self._export.onnx, self._export.metadata.calibration
        shift = fitted.int8_shift if fitted else 0.0  # stored option memory was keyed with it
        identity = sorted(onnx.sha256.items()), float(shift), *onnx.offsets.items(), *onnx.relevance
        return hashlib.sha256(repr(identity).encode()).hexdigest()

    def describe_hardware(self) -> str:
        return f"{platform.machine()} cpu, threads: {self._threads}, ONNX Runtime, {self.dtype}"

    def _encode(self, tokens: Sequence[Tokens], role: Role) -> np.ndarray:
        lengths = [len(text.ids) for text in tokens]
        # In int8 a call's activations share one scale, so a text's neighbours would change its vector.
        budget = 1 if self.dtype == np.int8 else CHUNK_TOKENS
        vectors = np.empty((len(tokens), self.width), np.float32)
        for chunk in plan_chunks(lengths, budget, share_rows=False, max_width=1):
            indices = [index for (index,) in chunk.rows]
            inputs = {}
            inputs["input_ids"], inputs["attention_mask"] = self._padded([tokens[i].ids for i in indices])
            if self.config.has_readout:
                inputs["body_ids"], inputs["body_mask"] = self._padded([tokens[i].body for i in indices])
            (vectors[indices],) = self._encoder.run([f"{role}s"], inputs)
        return vectors

    def _padded(self, texts: Sequence[Sequence[int]]) -> tuple[np.ndarray, np.ndarray]:
        """Ids and their mask."""
        ids = np.full((len(texts), max(1, *map(len, texts))), self.tokenize.pad_id, np.int64)
        mask = np.zeros_like(ids)
        for row, text in enumerate(texts):
            ids[row, : len(text)], mask[row, : len(text)] = text, 1
        return ids, mask


def _thread_count() -> int:
    """ONNX Runtime reads neither the variable that torch does, nor the cores that a process is bound to."""
    if (asked := os.environ.get("OMP_NUM_THREADS", "")).isdecimal() and int(asked):
        return int(asked)
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def _session(path: Path, threads: int) -> onnxruntime.InferenceSession:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    options.log_severity_level = 4  # errors are raised, so they need not be printed too
    # Or one graph's idle threads would spin against the next graph's, and against the server's.
    options.add_session_config_entry("session.force_spinning_stop", "1")
    try:
        if (weights := path.with_name(f"{path.name}.data")).is_file():
            # By itself it would map the file, which someone may write over. It copies from a buffer.
            data = weights.read_bytes()
            options.add_external_initializers_from_files_in_memory([weights.name], [data], [len(data)])
        return onnxruntime.InferenceSession(path, options, providers=["CPUExecutionProvider"])
    except Exception as error:  # its errors have no common base
        raise damaged_file(path, error) from None
