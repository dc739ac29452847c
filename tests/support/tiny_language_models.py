"""Language models with random weights, whose tokenizer has the answer words as single tokens."""

import json

import torch
from transformers import AutoConfig, AutoModelForCausalLM, AutoModelForSeq2SeqLM

from jeva.model.random_models import byte_tokenizer, random_config

CHAT = (
    "{% for message in messages %}<|turn|>{{ message.role }}\n{{ message.content }}<|end|>{% endfor %}"
    "<|turn|>assistant\n{% if enable_thinking is not false %}<think>{% else %}<think></think>{% endif %}"
)
VOCABULARY = 270


def save_language_model(kind, folder, chat=CHAT):
    """Only the tied Llama shares its two embedding tables."""
    torch.manual_seed(0)
    tokenizer = byte_tokenizer()
    tokenizer.add_tokens(["Yes", "No", "yes", "no", " Yes", " No", "<think>", "</think>"])
    tokenizer.add_tokens(["<|turn|>"], special_tokens=True)
    if kind == "t5":
        sizes = {"d_model": 32, "d_kv": 8, "d_ff": 32, "num_layers": 2, "num_heads": 2}
        config = AutoConfig.for_model(
            "t5", vocab_size=VOCABULARY, decoder_start_token_id=0, tie_word_embeddings=False, **sizes
        )
        model = AutoModelForSeq2SeqLM.from_config(config)
        model.lm_head.weight = torch.nn.Parameter(0.1 * torch.randn_like(model.shared.weight))
    else:
        tokenizer.chat_template = chat
        sizes = {"hidden_size": 32, "intermediate_size": 32, "num_hidden_layers": 2, "num_attention_heads": 2}
        config = (
            random_config("random:qwen3.5-tiny") if kind == "qwen" else AutoConfig.for_model("llama", **sizes)
        )
        config.update(
            {"vocab_size": VOCABULARY, "tie_word_embeddings": kind == "tied", "initializer_range": 0.15}
        )
        model = AutoModelForCausalLM.from_config(config)
    model.save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    return model.eval(), tokenizer


def long_states(folder):
    """A source whose records ask three questions about one long state."""
    questions = {name: {"type": "noul", "instructions": f"Is it {name}?"} for name in ("red", "large", "old")}
    for split in ("train", "validation"):
        gold = {name: {"label": name == "red"} for name in questions}
        rows = (
            {"state": f"{split} {row} " + "x" * (200 + row), "questions": questions, "gold": gold}
            for row in range(9)
        )
        (folder / f"{split}.jsonl").write_text("\n".join(map(json.dumps, rows)))
    splits = {split: f"{split}.jsonl" for split in ("train", "validation")}
    (folder / "long.yaml").write_text(json.dumps({"path": ".", "converter": "records", "splits": splits}))
    return folder / "long.yaml"
