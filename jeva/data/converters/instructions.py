"""Collections of tasks in which a written definition is the question, such as Super-NaturalInstructions."""

from collections import defaultdict
from collections.abc import Iterable, Iterator

from pydantic import Field, PositiveInt

from jeva.data.converters.base import Converter, LeftOut, text_in
from jeva.data.readers.parquet import RawRow
from jeva.data.source_reader import SourceReader
from jeva.decisions import Choice, Content, Gold, Record

ROWS_A_LABEL = 5  # with fewer on average, a task's answers are free text


class Instructions(Converter):
    """A Choice for each task, among its distinct answers. Tasks with free-text answers are left out."""

    task: str = "task"
    definition: str = "definition"
    text: str = "input"
    label: str = "label"
    most_labels: int = Field(default=20, ge=2)
    rows_a_task: PositiveInt = 1000
    definition_words: int = Field(default=200, ge=2)

    def rows(self, reader: SourceReader, split: str) -> Iterator[RawRow]:
        return super().rows(reader, split) if reader.hub else reader.json_rows(split)

    def states(self, rows: Iterable[RawRow], reader: SourceReader, split: str) -> Iterator[Content]:
        return (text_in(row, self.text) for row in rows)

    def convert(self, rows: Iterable[RawRow], reader: SourceReader, split: str) -> Iterator[Record | LeftOut]:
        tasks: dict[tuple[str, str], list[tuple[int, str, str]]] = defaultdict(list)
        for row in rows:
            kept = tasks[text_in(row, self.task), text_in(row, self.definition)]
            if len(kept) < self.rows_a_task:
                kept.append((reader.row_number, text_in(row, self.text), text_in(row, self.label)))
            else:
                yield LeftOut("beyond rows_a_task")
        for (name, definition), examples in tasks.items():
            labels = sorted({label for _, _, label in examples})
            if not 2 <= len(labels) <= min(self.most_labels, len(examples) / ROWS_A_LABEL):
                yield from [LeftOut("a task without a closed set of labels")] * len(examples)
                continue
            questions = {
                name: Choice(instructions=self._shortened(definition), criteria=dict.fromkeys(labels))
            }
            gold = {label: {name: Gold((label,))} for label in labels}
            yield from (Record(text, questions, gold[label], number) for number, text, label in examples)

    def _shortened(self, definition: str) -> str:
        """The middle goes: a definition begins with the task, and ends with what its labels mean."""
        words, half = definition.split(), self.definition_words // 2
        return (
            definition
            if len(words) <= self.definition_words
            else " ".join([*words[:half], "...", *words[-half:]])
        )
