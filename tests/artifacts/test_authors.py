"""Tiny checkpoints in the authors' layout, built here with plain peft and torch."""

import json

import pytest
import torch
import torch.nn.functional as F
import yaml
from peft import LoraConfig, get_peft_model
from safetensors.torch import load_file, save_file
from transformers import AutoConfig, AutoModel

import jeva
from jeva import Choice, Jeva, JevaError, Noul
from jeva.artifacts.opening import open_model
from jeva.model.random_models import byte_tokenizer, random_model

QUESTION = Choice(
    instructions="Who?", criteria={"billing": "Charges", "tech_desk": "Faults"}, allow_null=True
)
STATE = {"b": "é", "a": 1}
TEXTS = [
    'Decision type: choice\nQuestion: Who?\nState:\n{"a": 1, "b": "é"}',
    "Option for choice: billing: Charges",
    "Option for choice: tech_desk: Faults",
]


def build(folder, prefix="", tune_mode="lora"):
    """Returns the probabilities of the two options and of none, worked out without jeva."""
    torch.manual_seed(0)
    encoder = random_model("random:qwen3.5-tiny")
    encoder.save_pretrained(folder / ("backbone_full" if tune_mode == "full" else "base"))
    byte_tokenizer().save_pretrained(folder / "tokenizer")
    if tune_mode == "lora":
        encoder = get_peft_model(
            encoder, LoraConfig(r=2, target_modules=["q_proj", "up_proj"], init_lora_weights=False)
        )
        encoder.save_pretrained(folder / "backbone_adapter")
        path = folder / "backbone_adapter/adapter_model.safetensors"
        save_file(
            {k.replace(".model.", f".model.{prefix}", 1): v.clone() for k, v in load_file(path).items()}, path
        )

    shapes = {f"{name}_proj": (8, 8) for name in "qkvo"} | {"ffn_norm": (8,)}
    shapes |= {"ffn.gate_proj": (16, 8), "ffn.up_proj": (16, 8), "ffn.down_proj": (8, 16)}
    w = {name: 0.3 * torch.randn(shape) for name, shape in shapes.items()}
    scalars = {
        "blocks.0.tau_set.raw": -1,
        "blocks.0.gamma": 0.3,
        "tau_dec.raw": -0.5,
        "tau_cov.raw": 0.2,
        "coverage_bias": 0.1,
    }
    core = {f"blocks.0.{name}.weight": v for name, v in w.items()} | {
        k: torch.tensor(float(v)) for k, v in scalars.items()
    }
    context, option = 0.1 * torch.randn(2, 8, 32)
    head = {
        "context_proj": {"weight": context},
        "option_proj": {"weight": option},
        "core": core,
        "decision_arch": "x",
    }
    torch.save(head, folder / "head.pt")
    model = {
        "backbone": "base",
        "tune_mode": tune_mode,
        "pooling": "last",
        "projection_dim": 8,
        "normalize_state": False,
    }
    model |= {"decision_depth": 1, "decision_num_heads": 1, "decision_ffn_ratio": 2.0, "other_key": 1}
    model["torch_dtype"] = "float32"
    (folder / "config.yaml").write_text(yaml.safe_dump({"model": model, "data": {"max_state_length": 9000}}))

    def tau(name):
        return 1e-4 + F.softplus(core[f"{name}.raw"])

    with torch.no_grad():
        pooled = [
            encoder(input_ids=byte_tokenizer()(text, return_tensors="pt").input_ids)[0][0, -1]
            for text in TEXTS
        ]
    z, u = context @ pooled[0], F.normalize(torch.stack(pooled[1:]) @ option.T)
    a = (
        F.normalize(u @ w["k_proj"].T) @ F.normalize(w["q_proj"] @ z, dim=0) / tau("blocks.0.tau_set")
    ).softmax(0)
    z = z + tau("blocks.0.tau_set") * core["blocks.0.gamma"].sigmoid() * w["o_proj"] @ (a @ u @ w["v_proj"].T)
    n = F.rms_norm(z, (8,), w["ffn_norm"], 1e-6)
    scores = u @ (z + w["ffn.down_proj"] @ (F.silu(w["ffn.gate_proj"] @ n) * (w["ffn.up_proj"] @ n)))
    c = ((scores.max() - 0.1) / tau("tau_cov")).sigmoid()
    return [*(c * (scores / tau("tau_dec")).softmax(0)).tolist(), 1 - c.item()]


def probabilities(path):
    answer = Jeva.from_pretrained(path).system_one(STATE, {"q": QUESTION}).answers["q"]
    return [*answer.probabilities.values(), answer.null_probability]


@pytest.mark.parametrize(
    ("prefix", "mode"), [("", "lora"), ("language_model.", "lora"), ("", "frozen"), ("", "full")]
)
def test_it_answers_by_the_equations_and_the_authors_texts(tmp_path, prefix, mode):
    expected = build(tmp_path, prefix, mode)
    assert probabilities(tmp_path) == pytest.approx(expected, abs=1e-5)


def test_training_continues_its_adapter_and_eval_accepts_it(tmp_path, jeva_command):
    expected = build(tmp_path / "theirs", "language_model.")
    for steps in (0, 2):
        settings = f"train.max_steps={steps}", "validation.calibrate=false", "validation.rows=4"
        assert (
            jeva_command(
                "train",
                "tiny-qwen35",
                *settings,
                "--from",
                tmp_path / "theirs",
                "--out",
                tmp_path / f"run{steps}",
            ).status
            == 0
        )
    jeva.export(tmp_path / "run0", tmp_path / "model")
    assert probabilities(tmp_path / "model") == pytest.approx(expected, abs=1e-5)
    assert probabilities(tmp_path / "run2") != pytest.approx(expected, abs=1e-5)

    assert (
        jeva_command(
            "eval", "support", "--model", tmp_path / "theirs", "--limit", 3, "--out", tmp_path / "e"
        ).status
        == 0
    )
    assert json.loads((tmp_path / "e/results.json").read_text())["experiments"]


def test_an_adapter_with_an_unknown_prefix_is_an_error_and_not_a_no_op(tmp_path):
    build(tmp_path, "decoder.")
    with pytest.raises(JevaError, match="missing weights"):
        Jeva.from_pretrained(tmp_path)


def test_a_head_that_holds_more_than_weights_is_refused(tmp_path):
    build(tmp_path)
    torch.save({"core": QUESTION}, tmp_path / "head.pt")
    with pytest.raises(JevaError, match="plain weights"):
        Jeva.from_pretrained(tmp_path)


def edit_config(folder, change):
    settings = yaml.safe_load((folder / "config.yaml").read_text())
    change(settings)
    (folder / "config.yaml").write_text(yaml.safe_dump(settings))


def test_a_whole_backbone_may_have_been_saved_with_its_vision_tower(tmp_path):
    expected, stack = build(tmp_path, tune_mode="full"), random_model("random:qwen3.5-tiny")
    vision = {"depth": 1, "hidden_size": 8, "intermediate_size": 8, "num_heads": 1, "out_hidden_size": 32}
    config = AutoConfig.for_model("qwen3_5", text_config=stack.config.to_dict(), vision_config=vision)
    whole = AutoModel.from_config(config)
    whole.language_model.load_state_dict(stack.state_dict())
    whole.save_pretrained(tmp_path / "backbone_full")
    assert "language_model.norm.weight" in load_file(tmp_path / "backbone_full/model.safetensors")
    assert probabilities(tmp_path) == pytest.approx(expected, abs=1e-5)


@pytest.mark.parametrize(("saved", "stated"), [("lora", "frozen"), ("lora", "full"), ("full", "lora")])
def test_the_folders_count_for_more_than_the_stated_mode(tmp_path, saved, stated):
    expected = build(tmp_path, tune_mode=saved)
    edit_config(tmp_path, lambda settings: settings["model"].update(tune_mode=stated))
    assert probabilities(tmp_path) == pytest.approx(expected, abs=1e-5)


def test_absent_keys_take_the_authors_defaults(tmp_path):
    build(tmp_path)
    edit_config(tmp_path, lambda settings: settings.pop("data"))
    edit_config(
        tmp_path, lambda settings: [settings["model"].pop(key) for key in ("torch_dtype", "projection_dim")]
    )
    saved = open_model(tmp_path)
    assert (saved.config.max_state_tokens, saved.config.max_option_tokens) == (9000, 8192)
    assert (saved.dtype, saved.config.head.width) == ("bfloat16", 8)


def test_a_noul_is_read_as_two_bare_words_whatever_its_criteria(tmp_path):
    build(tmp_path)
    question = Noul(instructions="Wet?", criteria={"true": "It rains", "false": "It is dry"})
    texts = open_model(tmp_path).config.templates.render_options(question)
    assert sorted(map(str, texts)) == ["Option for noul: false", "Option for noul: true"]
