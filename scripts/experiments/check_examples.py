"""Ask a model the manual's examples, and some plain opposites. The status is 1 if any answer surprises.

python scripts/experiments/check_examples.py checkpoints/demo/model
"""

import sys

from jeva import Choice, Jeva, Noul, Score
from jeva.cli.quickstart import EXAMPLE
from jeva.decisions import Question
from jeva.terminal import print_table

TEAM = Choice(
    instructions="Who handles this?",
    criteria={"billing": "Charges and refunds", "delivery": "Late or lost parcels"},
    allow_null=True,
)
SERVED_TEAM = Choice(instructions="Who handles this?", criteria={"billing": "Charges", "outages": None})
ACTION = Choice(
    instructions="What should we do?",
    criteria={"close": "Close the subscription", "keep": "Leave the subscription as it is"},
)
ANGRY, CALM = Noul(instructions="Is the customer angry?"), Noul(instructions="Is the customer calm?")
URGENCY = Score(instructions="How urgent is it?", criteria=["Can wait", "Soon", "Now"])
CHARGED, FURIOUS = "I was charged twice.", "I am furious, this is a disgrace!"
THANKFUL = "Thanks so much, you were lovely."

EXAMPLES: list[tuple[str, Question, object]] = [
    (CHARGED, TEAM, "billing"),
    (CHARGED, SERVED_TEAM, "billing"),
    (CHARGED, ANGRY, False),
    ("Where is my parcel?", TEAM, "delivery"),
    ("What is the capital of Peru?", TEAM, None),
    (EXAMPLE, TEAM, "billing"),
    (EXAMPLE, ANGRY, True),
    (EXAMPLE, URGENCY, 2),
    (FURIOUS, ANGRY, True),
    (FURIOUS, CALM, False),
    (THANKFUL, ANGRY, False),
    (THANKFUL, CALM, True),
    ("Please close my subscription.", ACTION, "close"),
    ("Please do not close my subscription.", ACTION, "keep"),
]
# To the questions that the quickstart's model remembers: team, angry and urgency.
BARE_TEXTS = {EXAMPLE: ("billing", True, 2), "Where is my parcel?": ("delivery", False, 0)}


def ask(model: Jeva, state: str, question: Question) -> tuple[object, float]:
    """The decision, and the number behind it."""
    answer = model.system_one(state, {"q": question}).model_dump()["answers"]["q"]
    if isinstance(question, Noul):
        return answer["noul"] > 0.5, answer["noul"]
    if isinstance(question, Score):
        return round(answer["score"]), answer["score"]
    return answer["choice"], answer["probabilities"].get(answer["choice"]) or answer["null_probability"]


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    model, rows = Jeva.from_pretrained(sys.argv[1]), []
    remembered = [
        (state, question, answer)
        for state, answers in BARE_TEXTS.items()
        for question, answer in zip((model.questions or {}).values(), answers, strict=False)
    ]
    for state, question, expected in EXAMPLES + remembered:
        decision, number = ask(model, state, question)
        rows.append([state, question.instructions, str(expected), str(decision), f"{number:.2f}"])
    print_table("Examples", ["state", "question", "expected", "got", ""], rows)
    sys.exit(any(expected != got for _, _, expected, got, _ in rows))
