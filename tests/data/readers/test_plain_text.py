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
        ["Comment; the app is slow", "It broke; again"],
    ],
)
def test_a_first_line_that_begins_like_a_header_is_a_request(files, lines):
    assert states(files, "\n".join(lines) + "\n") == lines


@pytest.mark.parametrize("header", ["text,Date of purchase", "text, day", "Message;When?"])
def test_a_header_with_one_known_name_is_still_a_header(files, header, caplog):
    assert states(files, f"{header}\nWhere is it{';' if ';' in header else ','}Monday\n") == ["Where is it"]
    assert ("as a header" in caplog.text) == (", " in header)
