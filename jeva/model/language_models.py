"""Telling a language model from an embedding model, and the prompts that make one answer."""

from typing import Any

from jinja2 import TemplateError
from transformers import AutoConfig
from transformers.utils.hub import cached_file

from jeva.decisions.templates import Templates
from jeva.model.backbone import loading_model
from jeva.model.random_models import RANDOM_PREFIX

GENERATING_CLASSES = ("ForCausalLM", "ForConditionalGeneration", "GPT2LMHeadModel")

REQUEST = "{state}\n\n{question}"
SYSTEM_PROMPT = "Answer briefly."
# Asked for one word, a decoder sums a text up in its next token (Jiang et al., arXiv 2307.16645).
ONE_WORD = 'In one word: "'
ONE_WORD_OPTION = 'This text: "{option}" means in one word: "'


def is_language_model(name: str, revision: str | None) -> bool:
    """Whether it was saved to generate text, and not retrained for sentence-transformers."""
    if name.startswith(RANDOM_PREFIX):
        return True
    with loading_model(name) as location:
        classes = AutoConfig.from_pretrained(location, revision=revision).architectures or []
        return any(kind.endswith(GENERATING_CLASSES) for kind in classes) and not cached_file(
            location,
            "modules.json",
            revision=revision,
            _raise_exceptions_for_missing_entries=False,
            _raise_exceptions_for_connection_errors=False,
        )


def default_prompts(tokenizer: Any, *, is_encoder_decoder: bool) -> Templates:
    """Each ends where the model's answer would begin."""
    if is_encoder_decoder:
        prompts = Templates(
            state=REQUEST, option="{option}\n\nWhat is this about?", false_word="no", true_word="yes"
        )
    elif tokenizer.chat_template:
        chat = _chat_prompt(tokenizer)
        prompts = Templates(
            state=chat + ONE_WORD, noul=chat, option=ONE_WORD_OPTION, false_word="No", true_word="Yes"
        )
    else:
        asked = 'This text: "{state}"\n{question}\n'
        prompts = Templates(
            state=asked + ONE_WORD,
            noul=asked + "Answer:",
            option=ONE_WORD_OPTION,
            false_word=" No",
            true_word=" Yes",
        )
    control = (
        token.content
        for token in tokenizer.added_tokens_decoder.values()
        if token.special or (token.content.strip() and token.content in prompts.state)  # as is <think>
    )
    return prompts.model_copy(update={"control_tokens": " ".join(control)})


def _chat_prompt(tokenizer: Any) -> str:
    def rendered(*messages: tuple[str, str]) -> str:
        return tokenizer.apply_chat_template(
            [{"role": role, "content": content} for role, content in messages],
            tokenize=False,
            add_generation_prompt=True,
            enable_thinking=False,
        )

    try:
        prompt = rendered(("system", SYSTEM_PROMPT), ("user", REQUEST))
    except TemplateError:  # some models have no system role
        prompt = rendered(("user", f"{SYSTEM_PROMPT}\n\n{REQUEST}"))
    adds_its_first_token = tokenizer.encode("a")[0] == tokenizer.bos_token_id
    return prompt.removeprefix(tokenizer.bos_token) if adds_its_first_token else prompt
