"""Requests, answers and gold labels, and how they render to text."""

from jeva.decisions.answers import (
    Answer,
    ChoiceAnswer,
    NoulAnswer,
    Response,
    ScoreAnswer,
    TagsAnswer,
    Usage,
    make_answer,
)
from jeva.decisions.content import Content, render_content
from jeva.decisions.gold import Gold, parse_gold
from jeva.decisions.questions import Choice, Noul, Question, Score, Tags, parse_question
from jeva.decisions.records import Record, parse_record

__all__ = [
    "Answer",
    "Choice",
    "ChoiceAnswer",
    "Content",
    "Gold",
    "Noul",
    "NoulAnswer",
    "Question",
    "Record",
    "Response",
    "Score",
    "ScoreAnswer",
    "Tags",
    "TagsAnswer",
    "Usage",
    "make_answer",
    "parse_gold",
    "parse_question",
    "parse_record",
    "render_content",
]
