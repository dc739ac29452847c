"""Reading a user's file of requests for a given model."""

from jeva.artifacts.opening import OpenedModel
from jeva.data.user_data import LoadedData, UserData, load_user_data
from jeva.errors import raise_problems
from jeva.model.lengths import length_problems


def load_requests(saved: OpenedModel, settings: UserData, *, need_gold: bool, truncate: bool) -> LoadedData:
    """Every bad or over-long row is reported before the encoder loads, so no output is left half done."""
    questions = saved.metadata.remembered_questions()
    data = load_user_data(settings, questions=questions, need_gold=need_gold, usual=saved.metadata.reading)
    rows = (
        (place, record.state, question, ())
        for record, place in zip(data.records, data.places, strict=True)
        for question in record.questions.values()
    )
    problems = length_problems(rows, saved.config.templates, saved.text_tokenizer(), truncate=truncate)
    raise_problems("Over-long text", problems)
    return data
