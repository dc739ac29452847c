"""Routers' and agents' own files as --options, alone and together."""

import json

import pytest

SCHEMA = {"type": "object", "properties": {}}
WEATHER = {"name": "get_weather", "description": "Today's forecast"}
TAXI = {"name": "book_taxi", "description": "Order a car"}
DEFINED = {"get_weather": "get weather: Today's forecast", "book_taxi": "book taxi: Order a car"}
EXAMPLES = {"rain": ["Will it rain?", "Do I need a coat in Oslo?"], "taxi": ["Get me a cab"]}
ROUTES = [{"name": name, "utterances": texts} for name, texts in EXAMPLES.items()]


def functions(*tools):
    return [{"type": "function", **tool} for tool in tools]


def namespace(name, *tools):
    return {"type": "namespace", "name": name, "description": "Several", "tools": functions(*tools)}


def page(*tools, **more):
    return {"tools": [{**tool, "inputSchema": SCHEMA} for tool in tools], **more}


def lines(*values):
    return "\n".join(map(json.dumps, values))


@pytest.fixture
def convert(files, jeva_command):
    """Each content is an options file: a value to save as JSON, or a name and a text."""

    def run(*contents, flags=("--options", "--options")):
        words = []
        for flag, default, content in zip(flags, ("a.json", "b.json"), contents, strict=False):
            name, text = content if isinstance(content, tuple) else (default, json.dumps(content))
            words += [flag, files.write(name, text)]
        return jeva_command("data", "convert", files.write("asked.txt", "Is it wet out there?\n"), *words)

    return run


def question(outcome):
    assert outcome.status == 0, outcome.err
    (only,) = json.loads(outcome.out)["questions"].values()
    return only


def refusal(outcome):
    assert (outcome.status, outcome.out) == (2, "")
    return outcome.err


@pytest.mark.parametrize(
    "content",
    [
        {"encoder_type": "openai", "routes": [{**route, "llm": None, "metadata": {}} for route in ROUTES]},
        ROUTES,
        (
            "layer.yaml",
            "encoder_name: mini\nroutes:\n"
            "- description: null\n  name: rain\n  score_threshold: 0.3\n"
            "  utterances:\n  - Will it rain?\n  - Do I need a coat in Oslo?\n"
            "- description: null\n  name: taxi\n  score_threshold: 0.8\n  utterances: [Get me a cab]\n",
        ),
        (
            "nlu.yml",
            'version: "3.1"\nnlu:\n'
            "- intent: rain\n  examples: |\n    - Will it rain?\n    - Do I need a coat in [Oslo](city)?\n"
            "- lookup: city\n  examples: |\n    - Oslo\n"
            "- intent: taxi\n  examples: |\n    - Get me a cab\n",
        ),
        (
            "intents.yaml",
            "nlu:\n- intent: rain\n  examples:\n  - text: Will it rain?\n"
            '- intent: taxi\n  examples: |\n    - Get me a [cab]{"entity": "vehicle"}\n'
            "- intent: rain\n  examples: |\n    - Do I need a coat in Oslo?\n",
        ),
        {"version": 2, "intents": [{"intent": name, "examples": texts} for name, texts in EXAMPLES.items()]},
    ],
)
def test_routes_and_intents_are_options_with_examples(convert, content):
    asked = question(convert(content))
    assert (asked["criteria"], asked["examples"]) == (dict.fromkeys(EXAMPLES), EXAMPLES)


def test_a_file_may_hold_one_route(convert):
    asked = question(convert({**ROUTES[0], "description": "Weather", "score_threshold": 0.5}, ROUTES[1]))
    assert (asked["criteria"], asked["examples"]) == ({"rain": "Weather", "taxi": None}, EXAMPLES)


@pytest.mark.parametrize(
    "content",
    [
        [{"functionDeclarations": [{**WEATHER, "parameters": SCHEMA}]}, {"functionDeclarations": [TAXI]}],
        {"function_declarations": [WEATHER, TAXI], "google_search": None},
        {"contents": [], "tools": [{"functionDeclarations": [WEATHER, TAXI]}], "toolConfig": {}},
        [{"toolSpec": {**tool, "inputSchema": {"json": SCHEMA}}} for tool in (WEATHER, TAXI)],
        {
            "modelId": "any",
            "toolConfig": {"tools": [{"toolSpec": WEATHER}, {"cachePoint": {}}, {"toolSpec": TAXI}]},
        },
        [namespace("travel", WEATHER, TAXI)],
        {"tools": [*functions(WEATHER), namespace("travel", TAXI)]},
        [{"type": "custom", **tool} for tool in (WEATHER, TAXI)],
        [{"type": "function", "function": WEATHER}, {"type": "custom", "custom": TAXI}],
        ("servers.jsonl", lines(page(WEATHER, server="sky"), page(TAXI, server="cabs"))),
        ("replies.jsonl", lines(*({"jsonrpc": "2.0", "id": 1, "result": page(t)} for t in (WEATHER, TAXI)))),
    ],
)
def test_every_tool_is_an_option(convert, content):
    assert question(convert(content))["criteria"] == DEFINED


@pytest.mark.parametrize(
    ("content", "labels"),
    [
        ([*functions(TAXI), {"type": "web_search"}], {"book_taxi", "web_search"}),
        ([{"type": "file_search", "vector_store_ids": ["v"]}, {"type": "shell"}], {"file_search", "shell"}),
        ([{"functionDeclarations": [TAXI]}, {"googleSearch": {}}], {"book_taxi", "googleSearch"}),
        ({"functionDeclarations": [TAXI], "codeExecution": {}}, {"book_taxi", "codeExecution"}),
        ([{"toolSpec": TAXI}, {"systemTool": {"name": "grounding"}}], {"book_taxi", "grounding"}),
    ],
)
def test_a_providers_own_tool_is_an_option(convert, content, labels):
    assert set(question(convert(content))["criteria"]) == labels


@pytest.mark.parametrize("in_one_file", [True, False])
def test_namespaces_tell_apart_tools_of_one_name(convert, in_one_file):
    both = [namespace("land", WEATHER, TAXI)], [namespace("sea", WEATHER)]
    assert question(convert(both[0] + both[1]) if in_one_file else convert(*both))["criteria"] == {
        "land.get_weather": "land get weather: Today's forecast",
        "sea.get_weather": "sea get weather: Today's forecast",
        "book_taxi": DEFINED["book_taxi"],
    }


@pytest.mark.parametrize(
    "content",
    [
        [*functions(TAXI), {"type": "mcp", "server_label": "sky"}],
        {"mcpServers": {"sky": {"command": "sky"}}, "tools": functions(TAXI)},
        {"mcpServers": {"sky": {"command": "sky"}, "cabs": {"command": "cabs"}}},
    ],
)
def test_a_server_without_its_tools_is_refused(convert, content):
    assert "give its tools/list reply" in refusal(convert(content))


@pytest.mark.parametrize(
    "content",
    [
        page(WEATHER, TAXI, next_cursor="2"),
        page(WEATHER, TAXI, nextCursor=""),
        {"jsonrpc": "2.0", "id": 1, "result": page(WEATHER, TAXI, next_cursor="")},
        ("pages.jsonl", lines(page(WEATHER, nextCursor="2"), page(TAXI, nextCursor="3"))),
    ],
)
def test_one_page_of_a_servers_tools_is_refused(convert, content):
    assert "only one page" in refusal(convert(content))


@pytest.mark.parametrize(
    ("content", "key"),
    [
        ({"assistant": {"skills": [WEATHER, TAXI]}, "language": "en"}, "assistant"),
        ({"name": "Travel bot", "labels": ["rain", "taxi"]}, "labels"),
        ({"intents": ROUTES, "routes": ROUTES}, "intents"),
        ({"teams": ["rain", "taxi"]}, "teams"),
        ({"layers": 6, "id2label": {"0": "rain", "1": "taxi"}}, "layers"),
        ({"sky": {"tools": {"get_weather": WEATHER}}, "cabs": {"tools": {"book_taxi": TAXI}}}, "sky"),
        ([{"routes": ROUTES}, {"more": ROUTES}], "routes"),
        (("domain.yml", 'version: "3.1"\nintents:\n- rain\n- taxi\n'), "intents"),
        (("nlu.yml", 'version: "3.1"\nnlu:\n'), "version"),
    ],
)
def test_the_parts_of_a_file_are_never_options(convert, content, key):
    assert f"whether '{key}' is an option or a part of the file" in refusal(convert(content))


@pytest.mark.parametrize("flags", [("--options", "--options"), ("--options", "--add-options")])
def test_two_files_with_one_tool_name_are_refused(convert, flags):
    other = {**WEATHER, "description": "Wind at sea"}
    message = refusal(convert(page(WEATHER, TAXI), functions(other), flags=flags))
    assert "'get_weather'" in message and "Rename one" in message


def test_two_tables_that_define_a_label_differently_are_refused(convert):
    message = refusal(convert({"rain": "Wet", "taxi": None}, ("b.csv", "label,description\nrain,Storms\n")))
    assert "b.csv: line 2: 'rain' is also in" in message and "a.json" in message


@pytest.mark.parametrize("key", ["parameters", "inputSchema", "input_schema", "parametersJsonSchema"])
def test_a_definition_ends_with_the_first_parameters(convert, key):
    tool = {**WEATHER, key: {"properties": {name: {"type": "string"} for name in "zyxwvutsrqponm"}}}
    (definition,) = question(convert([tool]))["criteria"].values()
    assert definition == "get weather: Today's forecast Parameters: z, y, x, w, v, u, t, s, r, q, p, o"


def test_two_files_are_one_list(convert):
    assert question(convert(page(WEATHER, nextCursor=None), functions(TAXI)))["criteria"] == DEFINED


def test_one_file_may_define_what_another_gives_examples_of(convert):
    asked = question(convert({"rain": "Wet", "other": None}, ROUTES))
    assert (asked["criteria"], asked["examples"]) == ({"other": None, "rain": "Wet", "taxi": None}, EXAMPLES)


def test_options_are_added_from_every_file(files, jeva_command):
    rows = files.write("rows.csv", "text,label\nIs it wet?,rain\nIs it dry?,sun\n")
    first, second = files.write("a.txt", "snow\n"), files.write("b.txt", "fog\n")
    outcome = jeva_command("data", "convert", rows, "--add-options", first, "--add-options", second)
    (asked,) = json.loads(outcome.out.splitlines()[0])["questions"].values()
    assert set(asked["criteria"]) == {"rain", "sun", "snow", "fog"}
