"""The quick length check finds the texts that tokenising each of them would refuse."""

import pytest

from jeva import Choice, Jeva, Noul
from jeva.errors import LimitError
from jeva.model.legibility import length_problems


@pytest.mark.parametrize("truncate", [False, True])
def test_every_state_wording_and_option_is_checked(tiny_export, truncate):
    tokenize, limits = Jeva.from_pretrained(tiny_export).runtime.tokenize, {"state": 80, "option": 40}
    short, long = (Choice(criteria={"a": "x" * size, "b": None}) for size in (1, 50))
    cases = [
        (state, question, wordings)
        for state in ("a", "é" * 20, "é" * 40, {"body": "y" * 70})
        for question in (short, Noul(instructions="Is it?", criteria={"true": "z" * 9}))
        for wordings in ((), ["Why?", "w" * 30], ["w" * 90])
    ]
    rows = [(f"row {number}", *case) for number, case in enumerate([*cases, ("a", long, ())])]

    def is_refused(_, state, question, wordings):
        states = [tokenize.templates.render_state(state, question, one) for one in wordings or [None]]
        try:
            tokenize(states, "state", truncate=truncate, limit=limits["state"])
            options = tokenize.templates.render_options(question)
            tokenize(options, "option", truncate=truncate, limit=limits["option"])
        except LimitError:
            return True
        return False

    def places(rows):
        return {
            line.split(":")[0] for line in length_problems(rows, tokenize, truncate=truncate, limits=limits)
        }

    refused = {row[0] for row in rows if is_refused(*row)}
    assert 0 < len(refused) < len(rows)
    assert {place for row in rows for place in places([row])} == refused
    if not truncate:  # which names one row for each wording
        assert places(rows) == refused
