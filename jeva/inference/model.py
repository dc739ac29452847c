"""The Jeva class: a loaded model that answers System One requests."""

import hashlib
import json
import threading
from collections.abc import Collection, Hashable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from copy import deepcopy
from dataclasses import replace
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import Any, Self

import numpy as np
from pydantic import TypeAdapter

from jeva.artifacts.manifest import OnnxExport
from jeva.artifacts.metadata import Calibration, ModelMetadata
from jeva.artifacts.opening import OpenedModel, open_model
from jeva.data.formats.contents import Frame, is_table
from jeva.data.formats.tool_definitions import shared_names
from jeva.decisions import (
    Answer,
    Choice,
    Content,
    Question,
    Record,
    Response,
    Tags,
    Usage,
    make_answer,
    parse_question,
    parse_record,
)
from jeva.decisions.answers import choice_answer
from jeva.decisions.content import check_content
from jeva.decisions.records import bounded, check_labels
from jeva.decisions.rules import ranked
from jeva.decisions.templates import OptionSet, Text
from jeva.errors import JevaError, excerpt, suggestion
from jeva.inference.catalogue import Encodings, StoredCatalogue
from jeva.inference.competence import Competence
from jeva.inference.memory import load_memory_file, vector_fingerprint, write_memory_file
from jeva.inference.predictor import BATCH_RECORDS, Predictor, QuestionOutput
from jeva.inference.requests import frame_requests
from jeva.inference.runtime import Runtime, Vectors
from jeva.packages import require_packages

DEFAULT_MEMORY_BYTES = 2**30
OPTIONS_AT_ONCE = 4096
_ANY_VALUE: TypeAdapter[Any] = TypeAdapter(Any)

Options = Mapping[str, Content | None] | Sequence[str] | Choice | Tags


def load_runtime(saved: OpenedModel, device: str | None, dtype: str | None) -> Runtime:
    """Each is imported on use, since an install may have only one of their libraries."""
    if isinstance(saved, OnnxExport):
        require_packages("An ONNX export", ["onnxruntime"], extra="onnx")
        from jeva.inference.onnx_runtime import OnnxRuntime

        return OnnxRuntime(saved, device, dtype)
    from jeva.inference.torch_runtime import TorchRuntime

    return TorchRuntime.load(saved, device, dtype)


def encode_catalogue(runtime: Runtime, metadata: ModelMetadata, known: Encodings) -> bytes | None:
    """The file of its remembered options, if it has any. Those that are `known` are not encoded again."""
    predictor = Predictor(runtime, truncate=False, metadata=metadata)
    predictor.prepare((metadata.table_schema().questions or {}).values(), known)
    encodings = predictor.catalogue.encodings(runtime)
    return StoredCatalogue(vector_fingerprint(runtime), encodings).to_bytes() if encodings else None


class Jeva:
    """Make one with `from_pretrained`. It may be shared between threads."""

    def __init__(
        self,
        runtime: Runtime,
        metadata: ModelMetadata,
        *,
        truncate: bool = False,
        memory_bytes: int = DEFAULT_MEMORY_BYTES,
        second_look: bool = True,
    ) -> None:
        self.runtime, self._metadata = runtime, metadata
        self._settings: dict[str, Any] = {
            "truncate": truncate,
            "memory_bytes": memory_bytes,
            "second_look": second_look,
        }
        self._predictor = Predictor(runtime, metadata=metadata, **self._settings)
        self._source: tuple[Path, str | None, str | None] | None = None  # its folder, device and dtype
        self._is_prepared, self._preparing = False, threading.Lock()
        self.memory = self._predictor.memory
        self.name, self.trained_on = metadata.name, metadata.trained_on
        self.architecture, self.reads_question = (
            runtime.config.architecture,
            runtime.config.templates.reads_question,
        )
        self._schema = metadata.table_schema()
        self.questions, self.tools = self._schema.questions, metadata.tools

    @classmethod
    def from_pretrained(
        cls,
        path_or_hub_id: str | Path,
        *,
        device: str | None = None,
        dtype: str | None = None,
        truncate: bool = False,
        memory_bytes: int = DEFAULT_MEMORY_BYTES,
        second_look: bool = True,
    ) -> Self:
        """Load an export, a run or the authors' checkpoint, by default in the dtype that it was saved in."""
        return cls.from_opened(
            open_model(path_or_hub_id),
            device=device,
            dtype=dtype,
            truncate=truncate,
            memory_bytes=memory_bytes,
            second_look=second_look,
        )

    @classmethod
    def from_opened(
        cls, saved: OpenedModel, *, device: str | None = None, dtype: str | None = None, **settings: Any
    ) -> Self:
        stored = StoredCatalogue.read(saved.origin)
        model = cls(load_runtime(saved, device, dtype), saved.metadata, **settings)
        model._source = saved.origin.absolute(), device, dtype
        if stored.model and stored.model == model._vector_fingerprint:
            with suppress(JevaError):  # its own questions are then refused when asked, and others are not
                model._prepare(stored)
        return model

    def reloaded(self) -> Self:
        """A new model from the same folder as it is now, prepared. This one goes on answering as before.

        If only the catalogue or the calibration has changed, the two share their weights.
        """
        if self._source is None:
            raise JevaError("This model was not loaded from a folder.")
        folder, device, dtype = self._source
        saved, stored = open_model(folder), StoredCatalogue.read(folder)
        is_same = stored.model == self._vector_fingerprint and saved.config == self.runtime.config
        runtime = self.runtime if is_same else load_runtime(saved, device, dtype)
        model = type(self)(runtime, saved.metadata, **self._settings)
        model._source = self._source
        if is_same:
            model._vector_fingerprint = self._vector_fingerprint
            model.memory = model._predictor.memory = self.memory
        model._prepare(stored)
        return model

    def prepare(self) -> None:
        """Make its own questions ready now, and not at their first request. An export's already are."""
        if not self._is_prepared:
            self._prepare(StoredCatalogue("", {}))

    def _prepare(self, stored: StoredCatalogue) -> None:
        with self._preparing:
            if not self._is_prepared:
                known = stored.made_by(self._vector_fingerprint) if stored.model else {}
                self._predictor.prepare((self.questions or {}).values(), known)
                self._is_prepared = True

    def system_one(
        self,
        state: Content,
        questions: Mapping[str, Any] | None = None,
        *,
        top_k: int | None = None,
        only: Collection[str] | None = None,
    ) -> Response:
        """Answer `questions` about `state`; by default, those that the model remembers.

        A Choice gives the probabilities of its `top_k` likeliest options. `only` narrows it to some labels.
        """
        return next(self.predict([{"state": state, "questions": questions, "top_k": top_k, "only": only}]))

    def predict(
        self,
        records: Iterable[Record | Mapping[str, Any] | str] | Frame,
        *,
        text_column: str | Sequence[str] = (),
    ) -> Iterator[Response]:
        """Answer requests, bare texts or a frame's rows, in batches and in their order.

        A frame is read as a table is. Each distinct option is encoded once in the call.
        """
        if isinstance(records, str | Mapping) or not isinstance(records, Iterable):
            raise JevaError("predict takes a list of requests. For one, call system_one.")
        if text_column or is_table(records, self._schema.text_column):
            records = frame_requests(records, replace(self._schema, questions=self.questions), text_column)
        return self._answer(records)

    def _answer(self, records: Iterable[Record | Mapping[str, Any] | str]) -> Iterator[Response]:
        for record, outputs in self._predictor(map(self._as_record, records)):
            answers = {
                name: _answer_from(outputs[name], question, record.top_k)
                for name, question in record.questions.items()
            }
            usage = Usage(input_tokens=sum(output.state_tokens for output in outputs.values()))
            yield Response(model=self.name, answers=answers, usage=usage)

    def rank(
        self,
        state: Content,
        options: Options | None = None,
        *,
        instructions: Content | None = None,
        top_k: int | None = None,
        only: Collection[str] | None = None,
    ) -> list[tuple[str, float]]:
        """Labels with their probabilities, best first, leaving none aside."""
        if top_k is not None and top_k < 0:
            raise JevaError("top_k cannot be negative.")
        question = self._choice(options, instructions)
        if options is None:
            self.prepare()
        request = self._as_record({"state": state, "questions": {"rank": question}})
        _, outputs = next(self._predictor([request := bounded(request, top_k or None, only)]))
        labels = outputs["rank"].labels or request.questions["rank"].options
        shares = dict(zip(labels, outputs["rank"].shares, strict=True))
        return [(label, shares[label]) for label in ranked(question, shares)[:top_k]]

    def select_tools(
        self,
        messages: Content | Sequence[Any],
        top_k: int | None = 5,
        *,
        keep: Collection[str] = (),
        only: Collection[str] | None = None,
    ) -> list[dict[str, Any]]:
        """The tools to `keep` and then the `top_k` best others, each as its file gave it.

        No tool outside `only` is returned, even one to keep. Of tools with one name, only the first is.
        """
        if not self._has_all_tools:
            raise JevaError(
                "This model does not have each option's tool definition. "
                "Give it them with `jeva init --options TOOLS --from MODEL --out MODEL`."
            )
        if unknown := [label for label in check_labels(keep, "keep") if label not in self.tools]:
            raise JevaError(
                f"keep: no tool is named {excerpt(unknown[0])}. {suggestion(unknown[0], self.tools)}"
            )
        if (top_k := len(self.tools) if top_k is None else top_k) < 0:
            raise JevaError("top_k cannot be negative.")
        allowed = self.tools.keys() if only is None else self.tools.keys() & check_labels(only, "only")
        names, chosen = self._tool_names, dict[str, str]()
        for label in filter(allowed.__contains__, keep):
            chosen.setdefault(names.get(label, label), label)
        count = len(chosen) + top_k
        best = self.rank(_as_state(messages), top_k=count + len(names), only=only) if allowed else []
        for label, _ in best:
            chosen.setdefault(names.get(label, label), label)
        return [deepcopy(self.tools[label]) for label in islice(chosen.values(), count)]

    @cached_property
    def _tool_names(self) -> dict[str, str]:
        return shared_names(self.tools)

    @cached_property
    def _has_all_tools(self) -> bool:
        return bool(self.tools) and self.tools.keys() == self._choice(None, None).options.keys()

    def encode_states(self, states: Iterable[Content], *, instructions: Content | None = None) -> np.ndarray:
        """[N, D] in float32, before the set block. Its products with options' vectors roughly rank them."""
        self._require_memory()
        if isinstance(states, str | Mapping):
            raise JevaError("encode_states takes a list of states.")
        question, templates = self._choice(["any"], instructions), self.runtime.tokenize.templates
        competence = Competence(self.runtime.tokenize, self._metadata)
        competence.check_question(question, OptionSet(question, templates))
        waiting, parts = map(check_content, states), [np.empty((0, self.runtime.width), np.float32)]
        while batch := list(islice(waiting, BATCH_RECORDS)):
            for state in batch:
                competence.can_read(state, question)
            vectors, _ = self._predictor.embedder.states(
                [templates.render_state(state, question) for state in batch]
            )
            parts.append(self.runtime.to_numpy(vectors))
        return np.concatenate(parts)

    def encode_options(self, options: Options | None = None) -> np.ndarray:
        """[K, D] in float32: unit vectors, in the options' order. A list's repeats each get a row."""
        self._require_memory()
        listed = (
            [*options]
            if isinstance(options, Iterable) and not isinstance(options, str | Mapping | Choice | Tags)
            else None
        )
        question = self._choice(options if listed is None else listed, None)
        text_of = dict(
            zip(question.options, self.runtime.tokenize.templates.render_options(question), strict=True)
        )
        texts = [text_of[label] for label in listed or text_of]
        vectors = np.empty((len(texts), self.runtime.width), np.float32)
        for at in range(0, len(texts), OPTIONS_AT_ONCE):
            batch, known = texts[at : at + OPTIONS_AT_ONCE], dict[Text, Vectors]()
            self._predictor.encode_options(batch, known)
            vectors[at : at + len(batch)] = self.runtime.to_numpy(
                [known[text][: self.runtime.width] for text in batch]
            )
        return vectors

    def precompute(self, options: Options | None = None, *, path: str | Path | None = None) -> None:
        """Encode a Choice's options into memory now and, given a `path`, into a file for `load_memory`."""
        self._require_memory()
        known: dict[Text, Vectors] = {}
        texts = OptionSet(self._choice(options, None), self.runtime.tokenize.templates).texts
        self._predictor.encode_options([part for text in texts for part in text.parts], known)
        if path is not None:
            write_memory_file(Path(path), known, self._vector_fingerprint, self.runtime)

    def load_memory(self, path: str | Path) -> None:
        self._require_memory()
        load_memory_file(Path(path), self.memory, self._vector_fingerprint, self.runtime)

    @property
    def dtype(self) -> Any:
        """The encoder's: a torch dtype, or a NumPy one for an ONNX export. The head is always float32."""
        return self.runtime.dtype

    @property
    def truncated(self) -> int:
        """How many texts have been cut to fit."""
        return self._predictor.embedder.truncated

    @cached_property
    def fingerprint(self) -> str:
        """Differs between any two models that could answer differently, and survives moving the folder."""
        templates = self.runtime.config.templates
        marks = ["" if templates.noul_criteria else "bare Nouls", templates.noul, *templates.answer_words]
        marks += ["HTML as text"] * templates.html_as_text + ["identifiers"] * templates.split_identifiers
        marks += ["conversations"] * templates.conversations
        marks += [repr(self.runtime.word_weight())] * self.runtime.config.head.words
        if (fitted := self._metadata.calibration) and fitted.shifts:
            marks.append(repr((fitted.shifts, fitted.allowance, self._metadata.learnt_options)))
            marks += ["spares Tags"] * (not fitted.shifts_tags)
        if fitted and (own := (fitted.temperature, fitted.gate_threshold, fitted.gate_temperature)) != (
            1,
            0,
            1,
        ):
            marks.append(repr(own))
        if leader_count := self.runtime.config.second_look * self._settings["second_look"]:
            marks.append(f"{leader_count} {(fitted or Calibration()).look.model_dump_json()}")
        if not (marks := list(filter(None, [*marks, templates.control_tokens]))):
            return self._vector_fingerprint
        return hashlib.sha256(" ".join([self._vector_fingerprint, *marks]).encode()).hexdigest()[:32]

    @cached_property
    def catalogue_fingerprint(self) -> str | None:
        """Of its own questions and their tools, in any order. `fingerprint` does not depend on those."""
        catalogue = json.dumps([self._metadata.questions, self.tools], sort_keys=True)
        return hashlib.sha256(catalogue.encode()).hexdigest()[:32] if self._metadata.questions else None

    @cached_property
    def _vector_fingerprint(self) -> str:
        return vector_fingerprint(self.runtime)

    def _require_memory(self) -> None:
        if self.architecture == "joint":
            raise JevaError(
                "A joint model reads its options anew with each state, so it has no option memory."
            )

    def _choice(self, options: Options | None, instructions: Content | None) -> Question:
        remembered = next(
            (one for one in (self.questions or {}).values() if isinstance(one, Choice | Tags)), None
        )
        options = remembered if options is None else options
        if isinstance(options, Sequence) and not all(isinstance(label, Hashable) for label in options):
            raise JevaError(
                "A list of options holds labels. For definitions, give a mapping from label to definition."
            )
        if isinstance(options, Choice | Tags):
            fields = {key: value for key, value in options if key != "threshold"}
        elif isinstance(options, Iterable) and not isinstance(options, str):
            fields = {"criteria": options if isinstance(options, Mapping) else dict.fromkeys(options)}
        else:
            raise JevaError(
                "Give options: a list of labels, a mapping from label to definition, or a Choice."
            )
        instructions = (
            instructions or fields.get("instructions") or getattr(remembered, "instructions", instructions)
        )
        changes = {"instructions": instructions, "allow_null": False}
        if isinstance(options, Choice) and instructions is options.instructions:  # it has been checked
            return options.model_copy(update=changes)
        return parse_question(fields | changes | {"type": "choice"})

    def _as_record(self, request: Record | Mapping[str, Any] | str) -> Record:
        if isinstance(request, Record):
            return request
        if not isinstance(request, str | Mapping):
            raise JevaError(f"A request is a record or a text, and not {type(request).__name__}.")
        values: dict[str, Any] = {"state": request} if isinstance(request, str) else dict(request)
        if values.get("questions") is None:
            if not self.questions:
                raise JevaError("This model remembers no question, so each request must bring its own.")
            values["questions"] = self.questions
            self.prepare()
        return parse_record(values)


def _as_state(messages: Any) -> Content:
    """An agent's list of messages often holds its SDK's replies as they came."""
    with suppress(ValueError):  # what is no JSON is refused below, in plainer words
        messages = _ANY_VALUE.dump_python(messages, mode="json", exclude_none=True)
    return check_content({"messages": messages} if isinstance(messages, list) else messages)


def _answer_from(output: QuestionOutput, question: Question, top_k: int | None) -> Answer:
    if output.labels and isinstance(question, Choice):
        shares = dict(zip(output.labels, output.shares, strict=True))
        return choice_answer(question, shares, output.null_probability, top_k)
    return make_answer(question, output.shares, output.null_probability)
