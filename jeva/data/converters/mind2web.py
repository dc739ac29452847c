"""Mind2Web: at each step of a task on a web site, which element to act on."""

import json
import sys
from collections import defaultdict
from collections.abc import Iterable, Iterator
from html.parser import HTMLParser

from jeva.data.converters.base import LeftOut, OneQuestion, SourceReader, text_in
from jeva.data.formats.parquet import RawRow
from jeva.decisions import Gold, Record

TELLING_ATTRIBUTES = ("role", "type", "aria_label", "title", "alt", "placeholder", "name", "value")
ELEMENT_CHARACTERS = 200  # an outer element holds the text of the whole page


class Mind2Web(OneQuestion):
    """One record a step. Where cleaning the page removed the target, the answer is none."""

    def convert(self, rows: Iterable[RawRow], reader: SourceReader, split: str) -> Iterator[Record | LeftOut]:
        for row in rows:
            for step, action in enumerate(row["actions"]):
                page = _Page(text_in(action, "cleaned_html"))
                candidates = action["pos_candidates"] + action["neg_candidates"]
                if not candidates:
                    yield LeftOut("a step without candidates")
                    continue
                # By id, so that the target does not always come first.
                candidates.sort(key=lambda candidate: candidate["backend_node_id"])
                criteria = {item["backend_node_id"]: page.describe(item) for item in candidates}
                right = tuple(dict.fromkeys(item["backend_node_id"] for item in action["pos_candidates"]))
                yield Record(
                    {"goal": text_in(row, "confirmed_task"), "history": row["action_reprs"][:step]},
                    self._choosing(criteria, allow_null=True),
                    {self.question: Gold(right)},
                    f"{reader.row_number}.{step + 1}",
                )


class _Page(HTMLParser):
    """The visible text inside each element of a cleaned page, in which every tag is closed."""

    def __init__(self, html: str) -> None:
        super().__init__()
        self._open: list[str | None] = []
        self._texts: dict[str | None, str] = defaultdict(str)
        self.feed(html)
        self.close()

    def set_cdata_mode(self, *arguments: object, **keywords: object) -> None:
        """A cleaned page is XML: <textarea>, <title> and <iframe> hold elements like any other."""

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        self._open.append(dict(attrs).get("backend_node_id"))

    def handle_endtag(self, tag: str) -> None:
        del self._open[-1:]

    def handle_data(self, data: str) -> None:
        if data.strip():
            for node in self._open:
                if len(self._texts[node]) < ELEMENT_CHARACTERS:
                    self._texts[node] += f" {data}"

    def describe(self, candidate: RawRow) -> str:
        attributes = json.loads(candidate["attributes"])
        parts = [str(attributes[name]) for name in TELLING_ATTRIBUTES if name in attributes]
        words = " ".join([f"[{candidate['tag']}]", *parts, self._texts[candidate["backend_node_id"]]]).split()
        return sys.intern(" ".join(words)[:ELEMENT_CHARACTERS])  # a site repeats its elements at every step
