import json

import numpy as np
import pytest
import torch
from transformers import (
    AutoModel,
    AutoModelForCausalLM,
    AutoModelForSeq2SeqLM,
    AutoModelForSequenceClassification,
    BartConfig,
    BertConfig,
    Gemma2Config,
    JevForDecision,
    T5Config,
    pipeline,
)

from jeva import Choice, JevaError, Noul, Score
from jeva.decisions.prompts import shown_option
from jeva.model.backbone import load_backbone
from jeva.model.random_models import byte_tokenizer, random_model
from jeva.systems import pretrained
from jeva.systems.base import Prediction, Request, Unsupported
from jeva.systems.language_model import LanguageModel
from jeva.systems.settings import SystemSettings
from jeva.systems.spec import parse_spec

CHOICE = Choice(instructions="Which?", criteria={"tea": "A hot drink", "x": "Rain", "long_walk": None})
REQUESTS = [
    Request("I am thirsty.", CHOICE),
    Request({"weather": "wet"}, CHOICE),
    Request("I am thirsty.", Noul(instructions="Which drink is it?")),
    Request("I am thirsty.", Noul(instructions="Which drink is it? Is it tea?")),
    Request("I am thirsty.", Noul(instructions="Which drink is it?")),
    Request("I am thirsty.", Noul(criteria={"true": "Wants a drink. " * 9})),
    Request("I am thirsty.", Score(criteria=["little", "much"])),
]
TOO_MANY = Request("s", Choice(criteria=dict.fromkeys(f"option {n}" for n in range(27))))


def load(spec, dtype="float32"):
    return parse_spec(spec).load(SystemSettings(device="cpu", dtype=dtype))


def tiny_qwen():
    return random_model("random:qwen3.5-tiny", causal_lm=True)


def tiny_gemma():
    """It caps its logits after the output layer, and its window is shorter than a prompt."""
    torch.manual_seed(0)
    sizes = {
        "hidden_size": 16,
        "intermediate_size": 16,
        "num_hidden_layers": 2,
        "head_dim": 8,
        "sliding_window": 32,
    }
    config = Gemma2Config(vocab_size=257, initializer_range=0.5, final_logit_softcapping=2.0, **sizes)
    return AutoModelForCausalLM.from_config(config).eval()


@pytest.mark.parametrize("make", [tiny_qwen, tiny_gemma])
@pytest.mark.parametrize("tokens_at_once", [150, 8192])
def test_the_readout_agrees_with_an_uncached_forward_pass(make, tokens_at_once, monkeypatch):
    monkeypatch.setattr(pretrained, "TOKENS_AT_ONCE", tokens_at_once)
    tokenizer, plain = byte_tokenizer(), make()
    system = LanguageModel(make(), tokenizer)
    for request, reply in zip(REQUESTS, system.answer(REQUESTS), strict=True):
        prompt = system.prompt(request)
        with torch.no_grad():
            logits = plain(torch.tensor([prompt.tokens]), use_cache=False).logits[0, -1]
        expected = logits[[tokenizer.encode(word)[0] for word in prompt.words]].softmax(0)
        assert reply.shares == pytest.approx(expected.numpy(), abs=1e-5)


T5_SIZES = {"d_model": 16, "d_ff": 16, "d_kv": 8, "num_layers": 1, "num_heads": 2, "vocab_size": 257}


@pytest.mark.parametrize(
    "config",
    [
        T5Config(decoder_start_token_id=256, tie_word_embeddings=True, **T5_SIZES),
        T5Config(decoder_start_token_id=256, tie_word_embeddings=False, **T5_SIZES),
        BartConfig(vocab_size=257, d_model=16, encoder_layers=1, decoder_layers=1, init_std=0.5),
    ],
)
def test_an_encoder_decoder_is_read_by_the_first_token_that_it_would_generate(tmp_path, config):
    torch.manual_seed(0)
    plain, tokenizer = AutoModelForSeq2SeqLM.from_config(config).eval(), byte_tokenizer()
    plain.save_pretrained(tmp_path)
    tokenizer.save_pretrained(tmp_path)
    system = load(f"lm:{tmp_path}")
    for request, reply in zip(REQUESTS, system.answer(REQUESTS), strict=True):
        prompt = system.prompt(request)
        output = plain.generate(
            torch.tensor([prompt.tokens]), max_new_tokens=1, output_logits=True, return_dict_in_generate=True
        )
        expected = output.logits[0][0, [tokenizer.encode(word)[0] for word in prompt.words]].softmax(0)
        assert reply.shares == pytest.approx(expected.numpy(), abs=1e-5)


def test_a_shared_prefix_is_encoded_once():
    system, read = LanguageModel(tiny_qwen(), byte_tokenizer()), []
    system.model.get_input_embeddings().register_forward_pre_hook(lambda _, ids: read.append(ids[0].numel()))
    system.answer([Request("state " * 50, Noul(instructions=f"Is it {n}?")) for n in range(8)])
    assert 300 < sum(read) < 2 * 300


def test_the_prompt_shows_labels_unless_they_are_letters():
    system = load("lm:random:qwen3.5-tiny")
    assert "A. tea: A hot drink\nB. Rain\nC. long walk" in system.tokenizer.decode(
        system.prompt(REQUESTS[0]).tokens
    )


def test_a_label_that_starts_its_definition_is_shown_once():
    assert shown_option("search", "search: Finds pages") == "search: Finds pages"


def test_too_many_letters_or_tokens_are_unsupported():
    tokenizer = byte_tokenizer()
    tokenizer.model_max_length = 1000
    replies = LanguageModel(tiny_qwen(), tokenizer).answer(
        [TOO_MANY, REQUESTS[0], Request("x" * 1000, CHOICE)]
    )
    assert [type(reply) for reply in replies] == [Unsupported, Prediction, Unsupported]


def test_the_fingerprint_follows_the_weights_and_the_dtype():
    changed = tiny_qwen()
    changed.model.norm.weight.data[0] += 1
    same = [load("lm:random:qwen3.5-tiny").fingerprint for _ in range(2)]
    others = LanguageModel(changed, byte_tokenizer()), load("lm:random:qwen3.5-tiny", "bfloat16")
    assert len({*same, *(system.fingerprint for system in others)}) == 3


def test_the_decision_pipeline(tmp_path, monkeypatch):
    monkeypatch.setattr(
        JevForDecision, "__init__", lambda *_, **__: pytest.fail("built a default-sized model")
    )
    tokenizer = byte_tokenizer()
    tokenizer.chat_template = "{% for message in messages %}{{ message.content }}\n{% endfor %}"
    tokenizer.model_max_length = 1000
    tokenizer.save_pretrained(tmp_path)
    tiny_qwen().save_pretrained(tmp_path)
    (tmp_path / "decision.json").write_text(json.dumps({"labels": {"noul": ["Y", "N"]}}))
    system = load(f"pipeline:{tmp_path}")
    choice, noul, *refused = system.answer([REQUESTS[0], REQUESTS[2], TOO_MANY, Request("x" * 1000, CHOICE)])
    questions = {
        "c": CHOICE.model_dump(exclude={"allow_null"}),
        "n": {"type": "noul", "instructions": "Which drink is it?"},
    }
    direct = system._pipeline({"state": "I am thirsty.", "questions": questions})
    assert choice.shares == pytest.approx([direct["c"]["probabilities"][label] for label in CHOICE.criteria])
    assert noul.shares[1] == pytest.approx(direct["n"]["noul"])
    assert [type(reply) for reply in refused] == [Unsupported, Unsupported]


def save_bert(auto_class, folder, **settings):
    torch.manual_seed(0)
    sizes = {"hidden_size": 16, "intermediate_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2}
    model = auto_class.from_config(
        BertConfig(vocab_size=257, initializer_range=0.5, **sizes, **settings)
    ).eval()
    model.save_pretrained(folder)
    byte_tokenizer().save_pretrained(folder)
    return model


@pytest.mark.parametrize(
    ("config", "mode", "pool"),
    [
        (
            {"pooling_mode_mean_tokens": True, "pooling_mode_cls_token": False},
            "mean",
            lambda hidden: hidden.mean(0),
        ),
        ({"pooling_mode_cls_token": True}, "cls", lambda hidden: hidden[0]),
        ({"pooling_mode_max_tokens": True}, "max", lambda hidden: hidden.amax(0)),
        ({"pooling_mode": "lasttoken"}, "lasttoken", lambda hidden: hidden[-1]),
    ],
)
def test_an_embedding_model_keeps_its_pooling_and_length(tmp_path, config, mode, pool):
    model = save_bert(AutoModel, tmp_path)
    modules = [
        {"name": kind, "type": f"sentence_transformers.models.{kind}", "path": path}
        for kind, path in (("Transformer", ""), ("Pooling", "pool"))
    ]
    (tmp_path / "pool").mkdir()
    (tmp_path / "pool/config.json").write_text(json.dumps(config | {"word_embedding_dimension": 16}))
    (tmp_path / "modules.json").write_text(json.dumps(modules))
    (tmp_path / "sentence_bert_config.json").write_text('{"max_seq_length": 12}')
    system = load(f"embedding:{tmp_path}")
    (reply,) = system.answer(REQUESTS[:1])

    def vector(text):
        return pool(model(torch.tensor([byte_tokenizer().encode(text)[:12]])).last_hidden_state[0].detach())

    cosines = torch.stack(
        [
            torch.cosine_similarity(vector("I am thirsty."), vector(text), 0)
            for text in ("A hot drink", "Rain", "long walk")
        ]
    )
    assert reply.shares == pytest.approx((20 * cosines).softmax(0).numpy(), abs=1e-4)
    assert reply.doubt == pytest.approx(-cosines.max().item(), abs=1e-5)
    system.answer([Request("Again", CHOICE)])
    assert system.counters() == {"encodings": 3, "truncated": 1}
    plain = load_backbone(str(tmp_path), dtype=torch.float32, device=torch.device("cpu"))
    released = pretrained.model_fingerprint(plain, system.tokenizer, "embedding", mode, 12, ("", ""))
    assert system.fingerprint == released


def test_an_embedding_model_keeps_its_prompts_and_further_modules(tmp_path):
    from sentence_transformers import SentenceTransformer
    from sentence_transformers.sentence_transformer.modules import Dense

    save_bert(AutoModel, tmp_path / "bert")
    model = SentenceTransformer(str(tmp_path / "bert"), prompts={"query": "Q: ", "document": "D: "})
    model.append(Dense(16, 4))
    model.save(str(tmp_path / "dense"), create_model_card=False)
    (reply,) = load(f"embedding:{tmp_path / 'dense'}").answer(REQUESTS[:1])
    texts = ["Q: I am thirsty.", "D: A hot drink", "D: Rain", "D: long walk"]
    state, *options = model.encode(texts, normalize_embeddings=True)
    assert reply.doubt == pytest.approx(-max(options @ state), abs=1e-5)


def test_a_plain_decoder_is_embedded_by_its_mean(tmp_path):
    model = tiny_qwen()
    model.save_pretrained(tmp_path)
    byte_tokenizer().save_pretrained(tmp_path)
    (reply,) = load(f"embedding:{tmp_path}").answer(REQUESTS[:1])
    state, *options = (
        model.base_model(torch.tensor([byte_tokenizer().encode(text)])).last_hidden_state[0].mean(0)
        for text in ("I am thirsty.", "A hot drink", "Rain", "long walk")
    )
    best = torch.cosine_similarity(state, torch.stack(options)).max().item()
    assert reply.doubt == pytest.approx(-best, abs=1e-5)


@pytest.mark.parametrize("kind", ["embedding", "cross-encoder", "with-question:embedding"])
def test_a_model_of_texts_reads_a_conversations_last_user_turn(tmp_path, kind):
    save_bert(AutoModelForSequenceClassification, tmp_path, num_labels=1)
    turns = [("user", "It rains."), ("assistant", "So it does."), ("user", REQUESTS[0].state)]
    chat = {"messages": [{"role": role, "content": text} for role, text in turns]}
    system = load(f"{kind}:{tmp_path}")
    alone, last = (system.answer([one])[0] for one in (REQUESTS[0], REQUESTS[0]._replace(state=chat)))
    assert last.shares.tolist() == alone.shares.tolist()


def test_a_cross_encoder_scores_each_pair(tmp_path):
    model = save_bert(AutoModelForSequenceClassification, tmp_path, num_labels=1)
    (reply,) = load(f"cross-encoder:{tmp_path}").answer(REQUESTS[:1])
    pairs = [
        byte_tokenizer()("I am thirsty.", text, return_tensors="pt")
        for text in ("A hot drink", "Rain", "long walk")
    ]
    scores = np.array([model(**pair).logits.item() for pair in pairs])
    assert reply.shares == pytest.approx(np.exp(scores) / np.exp(scores).sum(), abs=1e-5)


def test_an_entailment_model_answers_as_the_zero_shot_pipeline_does(tmp_path):
    classes = dict(enumerate(["contradiction", "entailment", "neutral"]))
    model = save_bert(
        AutoModelForSequenceClassification,
        tmp_path,
        id2label=classes,
        label2id={v: k for k, v in classes.items()},
    )
    choice, _, noul = load(f"entailment:{tmp_path}").answer(REQUESTS[:3])
    texts = ["A hot drink", "Rain", "long walk"]
    theirs = pipeline("zero-shot-classification", str(tmp_path), device="cpu")("I am thirsty.", texts)
    expected = [theirs["scores"][theirs["labels"].index(text)] for text in texts]
    assert choice.shares == pytest.approx(expected, abs=1e-5)
    logits = model(**byte_tokenizer()("I am thirsty.", "Which drink is it?", return_tensors="pt")).logits
    assert noul.shares[1] == pytest.approx(logits.softmax(1)[0, 1].item(), abs=1e-5)


def test_a_reranker_is_no_entailment_model(tmp_path):
    save_bert(AutoModelForSequenceClassification, tmp_path, num_labels=1)
    with pytest.raises(JevaError, match="no entailment class"):
        load(f"entailment:{tmp_path}")


def test_with_question_lets_a_pair_scorer_read_the_question(tmp_path):
    save_bert(AutoModelForSequenceClassification, tmp_path, num_labels=1)
    blind, reading = load(f"cross-encoder:{tmp_path}"), load(f"with-question:cross-encoder:{tmp_path}")
    (reply,) = reading.answer(REQUESTS[:1])
    without, by_hand = blind.answer([REQUESTS[0], Request("I am thirsty.\nWhich?", CHOICE)])
    assert reply.shares.tolist() == by_hand.shares.tolist() != without.shares.tolist()


def test_a_model_without_its_head_is_refused(tmp_path):
    save_bert(AutoModel, tmp_path)
    with pytest.raises(JevaError, match="missing weights"):
        load(f"cross-encoder:{tmp_path}")
