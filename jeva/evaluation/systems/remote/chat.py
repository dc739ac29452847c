"""A language model behind an OpenAI-compatible server, such as vLLM, llama.cpp, Ollama or a vendor's."""

import json
import logging
import math
import os
import re
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import Any
from urllib.parse import urlsplit

import numpy as np
import openai

from jeva.decisions import Choice
from jeva.errors import JevaError, excerpt
from jeva.evaluation.settings import EvalSettings
from jeva.evaluation.systems import prompts
from jeva.evaluation.systems.base import (
    Failed,
    Prediction,
    Refused,
    Reply,
    Request,
    System,
    Unanswered,
    Unsupported,
    digest,
    normalised,
)
from jeva.evaluation.systems.prompts import Message, message_for
from jeva.evaluation.systems.remote.endpoint import KEY_VARIABLE, REFUSALS, TIMEOUT, key_for
from jeva.evaluation.systems.remote.throttle import CapReached, Throttle

logger = logging.getLogger(__name__)

RETRIES = 3
VOTE_FLOOR = 0.02  # so that, over rotations, one dissenting answer does not rule an option out
SURELY_LISTED = 0.98
FEWEST_LISTED = 0.1  # of the first token's probability must lie on the answers, or it is not an answer
# The server's tokenizer is unknown, so these are the forms that chat templates use.
CONTROL_TOKENS = re.compile(r"<(?=[|\uff5c]|/?(s|bos|eos|think|start_of_turn|end_of_turn)>)|\[(?=/?INST\])")
NO_THINKING = {"reasoning_effort": "none", "chat_template_kwargs": {"enable_thinking": False}}
# Tried in turn, since a server may refuse a field that it does not know, or allow fewer than 20.
LOGPROB_FIELDS: list[dict[str, Any]] = [
    NO_THINKING | {"top_logprobs": 20},
    {"top_logprobs": 20},
    {"top_logprobs": 5},
]
# vLLM needs these to go on from a begun answer. Ollama and llama.cpp do so unasked.
PREFILL_FIELDS = {"continue_final_message": True, "add_generation_prompt": False}
_PROBE = message_for(
    Request(
        "It will rain.",
        Choice(instructions="What is this about?", criteria=dict.fromkeys(["money", "weather"])),
    )
)


class ChatModel(System):
    """It reads log-probabilities where the server gives them, and otherwise constrains the answer."""

    def __init__(self, model: str, url: str, settings: EvalSettings) -> None:
        self._model, self.throttle = model, Throttle(settings)
        is_openai = urlsplit(url).hostname == "api.openai.com"  # no other server is sent that key
        self._key = key_for(url) or (os.environ.get("OPENAI_API_KEY", "") if is_openai else "")
        self._client = openai.OpenAI(
            base_url=url if urlsplit(url).path.strip("/") else f"{url.rstrip('/')}/v1",
            api_key=self._key or "none",
            timeout=TIMEOUT,
            max_retries=RETRIES,
            http_client=openai.DefaultHttpxClient(event_hooks={"request": [self.throttle]}),
        )
        self._workers, self.batch_size = ThreadPoolExecutor(settings.concurrency), 4 * settings.concurrency
        try:
            self._fields = self._probe()
        except Unanswered as problem:
            self.close()
            raise JevaError(f"Cannot use {model} at {url}: {problem}") from None
        self.hardware = "remote, by log-probabilities" if self._fields else "remote, by constrained answers"
        self.floor = self.floor if self._fields else VOTE_FLOOR
        way = self._fields and PREFILL_FIELDS.keys() <= self._fields.keys()
        self.fingerprint = digest([str(self._client.base_url), model, way, prompts.VERSION])
        logger.info("%s is %s.", model, self.hardware)

    def answer(self, requests: Sequence[Request]) -> list[Reply]:
        return list(self._workers.map(self.attempt, requests))

    def decide(self, request: Request) -> Prediction:
        message = message_for(request)
        if not self._fields:
            return Prediction(self._constrained(message))
        listed, ceiling = self._listed(message, self._fields)
        if not listed.any():
            raise Refused("no answer is among the likeliest tokens that the server lists")
        # An answer that is not listed has at most the ceiling, so it gets half of that.
        return Prediction(normalised(np.where(listed > 0, listed, ceiling / 2)))

    def close(self) -> None:
        self._workers.shutdown(cancel_futures=True)
        self._client.close()

    def _probe(self) -> dict[str, Any] | None:
        """The fields under which the first token is an answer with a probability, if there are any."""
        for fields in LOGPROB_FIELDS:
            try:
                tried = [(self._listed(_PROBE, fields)[0].sum(), fields)]
            except Unsupported:
                continue
            if tried[0][0] < SURELY_LISTED:  # a small model needs its answer begun for it, as `lm:` does
                with suppress(Unsupported):
                    tried.append(
                        (self._listed(_PROBE, fields | PREFILL_FIELDS)[0].sum(), fields | PREFILL_FIELDS)
                    )
            mass, best = max(tried, key=lambda trial: trial[0])
            if mass >= FEWEST_LISTED:
                return best
            break
        self._constrained(_PROBE)
        return None

    def _listed(self, message: Message, fields: dict[str, Any]) -> tuple[np.ndarray, float]:
        """Each answer's probability as the first token, and the most that an unlisted token can have."""
        start = message.answer_start if PREFILL_FIELDS.keys() <= fields.keys() else ""
        fields = {key: value for key, value in fields.items() if start or key not in PREFILL_FIELDS}
        choice = self._complete(message.text, start, fields | {"logprobs": True, "max_tokens": 1})
        try:
            tokens = (
                choice.logprobs.content[0].top_logprobs if choice.logprobs and choice.logprobs.content else []
            )
            found = [(token.token.strip(), math.exp(token.logprob)) for token in tokens]
        except (AttributeError, TypeError, OverflowError):
            raise Failed("the reply's log-probabilities are malformed") from None
        listed = np.array([sum(chance for text, chance in found if text == word) for word in message.words])
        return listed, min((chance for _, chance in found), default=0.0)

    def _constrained(self, message: Message) -> np.ndarray:
        """With no limit on tokens, because a model may think first."""
        answer = {"type": "string", "enum": list(message.words)}
        schema = {
            "type": "object",
            "properties": {"answer": answer},
            "required": ["answer"],
            "additionalProperties": False,
        }
        form = {"type": "json_schema", "json_schema": {"name": "answer", "strict": True, "schema": schema}}
        choice = self._complete(message.text, "", {"response_format": form})
        try:
            word = json.loads(choice.message.content.rpartition("</think>")[2])["answer"]
            return np.eye(len(message.words))[message.words.index(word)]
        except (AttributeError, ValueError, LookupError, TypeError):
            raise Failed("the reply is not one of the answers that it was held to") from None

    def _complete(self, text: str, answer_start: str, fields: dict[str, Any]) -> Any:
        if self.throttle.is_spent:
            raise CapReached
        messages: Any = [{"role": "user", "content": CONTROL_TOKENS.sub(r"\g<0> ", text)}]
        messages += [{"role": "assistant", "content": answer_start}] if answer_start else []
        try:
            choice = self._client.chat.completions.create(
                model=self._model, messages=messages, extra_body=fields
            ).choices[0]
            is_refused = choice.finish_reason == "content_filter" or choice.message.refusal
        except openai.APIStatusError as error:
            if error.status_code in (401, 403):
                raise JevaError(
                    f"The server answered {error.status_code}. Set {KEY_VARIABLE} to a key that it accepts."
                ) from None
            body = error.response.text.replace(self._key, "KEY") if self._key else error.response.text
            raise (Unsupported if error.status_code in REFUSALS else Failed)(
                f"status {error.status_code}: {excerpt(body, 200)}"
            ) from None
        except openai.APIError as error:
            raise (CapReached() if self.throttle.is_spent else Failed(error.message)) from None
        except (AttributeError, LookupError, TypeError, ValueError):
            raise Failed("the reply is not a chat completion") from None
        if is_refused:
            raise Refused("the model refused to answer")
        return choice


def load(location: str, settings: EvalSettings) -> ChatModel:
    if not (parts := re.fullmatch(r"(.+?)@(https?://.+)", location)):
        raise JevaError(
            "Write an OpenAI-compatible server as openai:MODEL@URL, such as openai:qwen3@http://127.0.0.1:11434."
        )
    return ChatModel(parts[1], parts[2], settings)
