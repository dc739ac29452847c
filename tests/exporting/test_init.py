"""`jeva init`: a model from a catalogue alone, and a new catalogue for an export."""

import json
import shutil

import pytest
from openai.types.chat import ChatCompletionMessage
from toy_catalogue import save_router_encoder
from toy_router import NEW, OLD, toy_rows, train_on, write_csv

import jeva
from jeva import Choice, Jeva, JevaError, Noul
from jeva.artifacts.manifest import CATALOGUE, model_files, read_manifest
from jeva.exporting import init, int8
from jeva.inference.embedder import Embedder


def tool(name):
    schema = {"type": "object", "properties": {f"{name}y": {"type": "string"}}}
    return {"type": "function", "function": {"name": name, "description": f"{name}s", "parameters": schema}}


def tools_file(path, names):
    path.write_text(json.dumps(list(map(tool, names))))
    return path


@pytest.fixture(scope="module")
def encoder(tmp_path_factory):
    return save_router_encoder(tmp_path_factory.mktemp("encoder"))


@pytest.fixture(scope="module")
def started(tmp_path_factory, encoder):
    folder = tmp_path_factory.mktemp("init")
    return jeva.init(tools_file(folder / "tools.json", OLD), folder / "model", encoder=encoder)


@pytest.fixture
def own(started, tmp_path):
    return shutil.copytree(started, tmp_path / "own")


@pytest.fixture
def encoded(monkeypatch):
    """The options that reach the encoder."""
    texts, encode = [], Embedder.options
    monkeypatch.setattr(Embedder, "options", lambda self, new: texts.extend(new) or encode(self, new))
    return texts


def contents(folder):
    return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_it_routes_with_no_rows_and_encodes_no_option_again(started, encoded):
    model = Jeva.from_pretrained(started, memory_bytes=0)
    assert [model.system_one(f"{name} {name}s").answers["tool"].choice for name in OLD] == OLD
    assert model.questions["tool"].criteria["apple"] == "apple: apples Parameters: appley"
    assert model.system_one("water the tomatoes").answers["tool"].choice is None
    assert not encoded


def test_it_takes_any_wording_of_a_choice_and_refuses_a_noul(started):
    model, question = (
        Jeva.from_pretrained(started),
        Choice(instructions="Which?", criteria=dict.fromkeys(NEW)),
    )
    assert model.system_one("fern", {"route": question}).answers["route"].choice == "fern"
    with pytest.raises(JevaError, match="without reading its question"):
        model.system_one("fern", {"green": Noul(instructions="Is it green?")})


def test_tools_come_back_as_they_were_given(encoder, tmp_path, jeva_command):
    given = [tool("apple"), {"name": "brick", "input_schema": {}, "cache_control": {"type": "ephemeral"}}]
    given += [{"toolSpec": {"name": "cloud", "inputSchema": {"json": {"properties": {"drum": {}}}}}}]
    for name, tools in {"a.json": given[:2], "b.json": {"toolConfig": {"tools": given[2:]}}}.items():
        (tmp_path / name).write_text(json.dumps(tools))
    files = ["--options", tmp_path / "a.json", "--options", tmp_path / "b.json"]
    assert jeva_command("init", *files, "--out", tmp_path / "m", "--encoder", encoder).status == 0
    model, messages = Jeva.from_pretrained(tmp_path / "m"), [{"role": "user", "content": "cloud drum"}]
    apple, brick, cloud = given

    assert model.questions["tool"].criteria["cloud"] == "cloud Parameters: drum"
    assert model.select_tools(messages, 1) == [cloud]
    assert model.select_tools(messages, 1, keep=["brick"]) == [brick, cloud]
    assert model.select_tools(messages, 1, keep=["cloud"], only=["cloud", "apple"]) == [cloud, apple]
    assert model.select_tools(messages, keep=["brick"], only=["apple", "retired"]) == [apple]
    assert model.select_tools(messages, only=[]) == model.select_tools(messages, 0) == []
    model.select_tools(messages, 1)[0].clear()
    assert model.select_tools(messages, 1) == [cloud]
    with pytest.raises(JevaError, match=r"no tool is named 'aple'\. Did you mean 'apple'"):
        model.select_tools(messages, keep=["aple"])


def test_one_name_is_returned_once(encoder, tmp_path):
    twins = [{"name": "fern", "description": word, "inputSchema": {}} for word in ("apples", "bricks")]
    servers = [{"server": name, "tools": [one]} for name, one in zip("ab", twins, strict=True)]
    (file := tmp_path / "t.json").write_text(json.dumps([*servers, {"server": "c", "tools": [tool("drum")]}]))
    model = Jeva.from_pretrained(jeva.init(file, tmp_path / "m", encoder=encoder))
    messages = [{"role": "user", "content": "fern bricks"}, ChatCompletionMessage(role="assistant")]
    assert model.select_tools(messages, 2) == model.select_tools(messages, None) == [twins[1], tool("drum")]


def test_only_is_honoured_or_refused_wherever_it_is_put(started, tmp_path, jeva_command):
    def predict(text):
        (tmp_path / "rows").write_text(text)
        return jeva_command("predict", started, tmp_path / "rows")

    messages, only = [{"role": "user", "content": "apple apples"}], {"only": ["drum"]}
    rows = [json.dumps(row | only) for row in ({"messages": messages}, {"text": "apple"}, {"state": "apple"})]
    for text in [*rows, 'text,Only,top_k\napple,"[""drum""]",2\n']:
        assert list(json.loads(predict(text).out)["answers"]["tool"]["probabilities"]) == ["drum"]
    for row in ({"state": "apple", "only": ""}, {"state": {"messages": messages} | only}):
        outcome = predict(json.dumps(row))
        assert outcome.status == 2 and "only" in outcome.err
    for state in ({"messages": messages} | only, rows[0]):
        with pytest.raises(JevaError, match="beside the state"):
            Jeva.from_pretrained(started).system_one(state)


def test_a_saved_error_reply_does_not_replace_the_catalogue(own, tmp_path):
    before, _ = contents(own), (file := tmp_path / "tools.json").write_text('{"error": "Unauthorized"}')
    with pytest.raises(JevaError, match="such as 'error', include none of the model's 4"):
        jeva.init(file, own, start_from=own)
    assert contents(own) == before
    jeva.init(file, own, start_from=own, overwrite=True)
    assert list(Jeva.from_pretrained(own).questions["tool"].criteria) == ["error"]


def test_two_spellings_of_one_name_tie(encoder, tmp_path):
    (file := tmp_path / "t.json").write_text('[{"name": "myFern", "inputSchema": {}}, {"name": "my_fern"}]')
    ranking = Jeva.from_pretrained(jeva.init(file, tmp_path / "m", encoder=encoder)).rank("fern")
    assert dict(ranking) == pytest.approx({"myFern": 0.5, "my_fern": 0.5})


def test_a_list_of_classes_gets_no_words_and_gives_no_tools(encoder, tmp_path):
    (tmp_path / "labels.txt").write_text("\n".join(OLD))
    model = Jeva.from_pretrained(jeva.init(tmp_path / "labels.txt", tmp_path / "m", encoder=encoder))
    assert model.system_one("drum").answers["label"].choice == "drum" and not model.runtime.config.head.words
    with pytest.raises(JevaError, match="jeva init --options TOOLS --from MODEL"):
        model.select_tools("drum")


def test_a_new_catalogue_in_place_encodes_only_what_is_new(own, tmp_path, encoded):
    before, weights = Jeva.from_pretrained(own), (own / "encoder/model.safetensors").stat()
    jeva.init(tools_file(tmp_path / "new.json", [*OLD[1:], "fern"]), own, start_from=own)
    after = before.reloaded()

    assert list(after.tools) == [*OLD[1:], "fern"] and after.select_tools("ferns", 1) == [tool("fern")]
    assert [text.body for text in encoded] == ["fern: ferns Parameters: ferny"]
    assert before.select_tools("apples", 1) == [tool("apple")]
    assert after.runtime is before.runtime and after.fingerprint == before.fingerprint
    assert after.catalogue_fingerprint != before.catalogue_fingerprint
    assert (own / "encoder/model.safetensors").stat().st_ino == weights.st_ino


def test_a_trained_model_keeps_its_calibration_and_what_a_bare_label_meant(model, router, tmp_path):
    (tmp_path / "more.json").write_text(json.dumps({"eagle": "eagles"}))
    jeva.calibrate(model, router.later, false_alarm=0.05, out=model, add_options=str(tmp_path / "more.json"))
    (tmp_path / "labels.txt").write_text("apple\neagle\nfern\n")
    jeva.init(tmp_path / "labels.txt", tmp_path / "new", start_from=model)
    before, after = (read_manifest(folder).metadata for folder in (model, tmp_path / "new"))

    assert after.calibration == before.calibration and after.learnt_options == before.learnt_options
    (question,) = after.questions.values()
    assert question["criteria"] == {"apple": None, "eagle": "eagles", "fern": None}


def test_training_keeps_the_tools(started, tmp_path):
    rows = write_csv(tmp_path / "rows.csv", toy_rows(OLD, 80, seed=0))
    run = train_on(rows, tmp_path / "run", start_from=str(started), **{"train.max_steps": 2})
    assert Jeva.from_pretrained(run).select_tools("bricks", 1) == [tool("brick")]


@pytest.mark.parametrize(
    ("text", "fault"),
    [
        ('[{"type": "function", "function": {"name": ""}}]', "has no label"),
        ("[]", "holds no options"),
        (json.dumps(list(map(tool, OLD + NEW))), "has 6 options and examples, and the limit is 5"),
    ],
)
def test_a_bad_catalogue_changes_nothing(own, tmp_path, jeva_command, monkeypatch, encoded, text, fault):
    monkeypatch.setattr(init, "MAX_CATALOGUE", 5)
    before, _ = contents(own), (tmp_path / "bad.json").write_text(text)
    for flags in (["--from", own, "--out", own], ["--out", tmp_path / "new"]):
        outcome = jeva_command("init", "--options", tmp_path / "bad.json", *flags)
        assert outcome.status == 2 and fault in outcome.err
    assert contents(own) == before and not (tmp_path / "new").exists() and not encoded


def test_what_it_cannot_start_from_is_refused(started, router, tmp_path):
    file = tools_file(tmp_path / "tools.json", OLD)
    for settings, fault in [
        ({"out": started}, "already holds an export"),
        ({"start_from": router.run}, "is not an export"),
        ({"start_from": started, "encoder": "other"}, "brings its own encoder"),
        ({"encoder": "random:qwen3.5-tiny"}, "is a language model"),
    ]:
        with pytest.raises(JevaError, match=fault):
            jeva.init(file, **{"out": tmp_path / "new"} | settings)


def test_vectors_of_other_weights_are_not_used_and_a_damaged_file_is_refused(own, model, encoded, tmp_path):
    expected = Jeva.from_pretrained(own).rank("apples")
    shutil.copyfile(model / CATALOGUE, own / CATALOGUE)
    assert Jeva.from_pretrained(own).rank("apples") == expected and len(encoded) == len(OLD)
    (own / CATALOGUE).write_bytes((own / CATALOGUE).read_bytes()[:-9])
    with pytest.raises(JevaError, match=r"Cannot read .*catalogue.safetensors"):
        Jeva.from_pretrained(own)
    mended = jeva.init(tools_file(tmp_path / "tools.json", OLD), tmp_path / "mended", start_from=own)
    assert Jeva.from_pretrained(mended).rank("apples") == expected


def test_an_int8_export_needs_no_rows_and_takes_a_new_catalogue(started, tmp_path, encoded, monkeypatch):
    monkeypatch.setattr(int8, "MOST_CHANGED", 0.2)  # a random encoder's options are nearly tied
    jeva.export(started, folder := tmp_path / "int8", format="onnx", int8=True)
    encoded.clear()
    jeva.init(tools_file(tmp_path / "new.json", OLD + NEW), tmp_path / "new", start_from=folder)
    model = Jeva.from_pretrained(tmp_path / "new")

    assert [model.select_tools(f"{name}s", 1) for name in OLD + NEW] == [[tool(name)] for name in OLD + NEW]
    assert len(encoded) == len(NEW) and model.dtype == "int8"
    assert model.fingerprint == Jeva.from_pretrained(folder).fingerprint
    assert tmp_path / "new" / CATALOGUE in model_files(tmp_path / "new")
