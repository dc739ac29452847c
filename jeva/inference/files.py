"""Loading a model together with a user's file of requests for it."""

from jeva.artifacts.opening import open_model
from jeva.data.user_data import LoadedData, UserData, load_user_data
from jeva.errors import LimitError, raise_problems
from jeva.inference.model import Jeva, load_network
from jeva.inference.texts import TextPreview


def load_model_and_data(
    name: str, settings: UserData, *, need_gold: bool, device: str | None, dtype: str | None, truncate: bool
) -> tuple[Jeva, LoadedData]:
    """Every bad or over-long row is reported before the encoder loads, so that no output is left half done."""
    saved = open_model(name)
    data = load_user_data(settings, questions=saved.facts.remembered_questions(), need_gold=need_gold)
    preview = TextPreview(saved)
    problems = []
    checked: set[int] = set()
    for record, place in zip(data.records, data.places, strict=True):
        for question in record.questions.values():
            try:
                is_new = id(question) not in checked
                checked.add(id(question))
                preview.require_fit(record.state, question, with_options=is_new, truncate=truncate)
            except LimitError as error:
                problems.append(f"{place}: {error}")
    raise_problems("Over-long text", list(dict.fromkeys(problems)))
    return Jeva(load_network(saved, device, dtype), saved.facts, truncate=truncate), data
