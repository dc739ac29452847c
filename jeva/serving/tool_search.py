"""FastMCP's tool search, put so that a model which reads no question can answer it.

That client sends `{"request": TEXT, "tools": {NAME: SUMMARY}}` as the state, a Choice among the tools, and a
Noul for each tool on whether it fits at all. To a router, such a Noul is a Choice of that tool or none.
"""

from dataclasses import replace

from jeva.data.formats.tool_definitions import Tool
from jeva.decisions import Choice, ChoiceAnswer, Content, Noul, NoulAnswer, Question, Record, Response

WHICH = "which"
WHICH_WORDS = "of these tools is the right one to call"
FITS = "Does the tool described at `tools.{}` do the specific thing the user's request in `request` asks for?"


def as_routing(record: Record) -> Record | None:
    """None unless it is that client's request, word for word."""
    state, which = record.state, record.questions.get(WHICH)
    if not (isinstance(which, Choice) and WHICH_WORDS in str(which.instructions)):
        return None
    if not (isinstance(state, dict) and state.keys() - {"tools"} == {"request"}):
        return None
    summaries = state.get("tools", which.criteria)
    if not (isinstance(summaries, dict) and summaries.keys() == which.criteria.keys()):
        return None
    if not all(isinstance(text, str) for text in (state["request"], *summaries.values())):
        return None
    definitions: dict[str, Content | None] = {
        name: Tool(name, {"description": text}).definition for name, text in summaries.items()
    }
    questions: dict[str, Question] = {WHICH: Choice(criteria=definitions, allow_null=which.allow_null)}
    for name, question in record.questions.items():
        tool = name.removeprefix("fits::")
        if tool in definitions and question == Noul(instructions=FITS.format(tool)):
            questions[name] = Choice(criteria={tool: definitions[tool]}, allow_null=True)
    is_whole = len(questions) == len(record.questions)
    return replace(record, state=state["request"], questions=questions) if is_whole else None


def as_search(response: Response) -> Response:
    """The response to `as_routing`'s record, with the types that were asked for."""
    fits = {
        name: NoulAnswer(noul=sum(answer.probabilities.values()))
        for name, answer in response.answers.items()
        if name != WHICH and isinstance(answer, ChoiceAnswer)
    }
    return response.model_copy(update={"answers": response.answers | fits})
