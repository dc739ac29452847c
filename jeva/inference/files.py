"""Reading a user's file of requests for a given model."""

from jeva.artifacts.saved import SavedModel
from jeva.data.user_data import LoadedData, UserData, load_user_data
from jeva.errors import LimitError, raise_problems
from jeva.inference.texts import TextPreview


def load_requests(saved: SavedModel, settings: UserData, *, need_gold: bool, truncate: bool) -> LoadedData:
    """Every bad or over-long row is reported before the encoder loads, so no output is left half done."""
    questions = saved.metadata.remembered_questions()
    data = load_user_data(settings, questions=questions, need_gold=need_gold, usual=saved.metadata.reading)
    preview = TextPreview(saved)
    problems = []
    checked: set[int] = set()
    for record, place in zip(data.records, data.places, strict=True):
        for question in record.questions.values():
            is_new = id(question) not in checked
            checked.add(id(question))
            try:
                preview.require_fit(record.state, question, with_options=is_new, truncate=truncate)
            except LimitError as error:
                problems.append(f"{place}: {error}")
    raise_problems("Over-long text", list(dict.fromkeys(problems)))
    return data
