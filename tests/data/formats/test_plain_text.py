import pytest

from jeva import Choice

TEAM = {"team": Choice(criteria={"cards": None, "loans": None})}


def states(files, text):
    return [record.state for record in files.load(text, "in.txt", TEAM, need_gold=False).records]


@pytest.mark.parametrize(
    "lines",
    [
        ["Question, where is my card?", "Hi, I lost my card", "Hello, it is late"],
        ["Request, help!", "Hi, I lost my card"],
        ["Comment; the app is slow", "Hello; it broke again"],
        ["Question, card lost", "Hi, I lost my card"],
        ["Question,where is my card?", "Hi, I lost my card"],
    ],
)
def test_a_first_line_that_begins_like_a_header_is_a_request(files, lines):
    assert states(files, "\n".join(lines) + "\n") == lines


@pytest.mark.parametrize(
    "lines",
    [
        ["text,Date of purchase", "Where is it,last Monday"],
        ["Message, Order no.", "Where is it, 17"],
        ["text; Was it solved?", "Where is it; no"],
        ["day, text", "Monday, Where is it"],
    ],
)
def test_a_header_with_one_known_name_is_still_a_header(files, lines, caplog):
    assert states(files, "\n".join(lines) + "\n") == ["Where is it"]
    assert "as a header" in caplog.text
