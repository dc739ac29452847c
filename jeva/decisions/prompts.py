"""How a language model is shown an option, and asked about it alone, as in Runoff's first round."""

from jeva.decisions.content import Content, render_content
from jeva.decisions.questions import Choice, Noul, Question, option_text


def shown_option(label: str, definition: Content | None) -> str:
    """An option as a prompt shows it. A bare letter or number would clash with the prompt's own letters."""
    text = option_text(label, definition)
    adds_nothing = not definition or len(label) == 1 or label.isdigit() or text.startswith(f"{label}:")
    return text if adds_nothing else f"{label}: {text}"


def extend_instructions(question: Question, *lines: str) -> str:
    own = [render_content(question.instructions)] if question.instructions else []
    return "\n".join([*own, *lines])


def candidate_question(question: Question, candidate: str) -> Noul:
    lines = f"Candidate: {candidate}", "Is this candidate the correct answer?"
    return Noul(instructions=extend_instructions(question, *lines))


def pointwise_question(question: Choice, label: str) -> Noul:
    """What Runoff's first round asks about one option."""
    return candidate_question(question, shown_option(label, question.criteria[label]))
