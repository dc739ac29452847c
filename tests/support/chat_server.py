"""A loopback server that follows OpenAI's chat API. Its model picks the option that the text names."""

import json
import math
import re
import threading
from collections import Counter
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace


def chances(prompt):
    """By answer word. It leans to the first letter, as real models do."""
    text = json.loads(prompt.split("\n")[0].removeprefix("Text: "))
    options = re.findall(r"(?m)^([A-Z])\. (.*)", prompt)
    if not options:
        topic = re.search(r"(?:Candidate: |about )(\w+)", prompt.partition("\n")[2])[1]
        return {"Yes": 0.9, "No": 0.1} if topic in text else {"Yes": 0.1, "No": 0.9}
    weights = {
        letter: (20 if name in text or (name.startswith("none") and "nothing" in text) else 1)
        * (3 if letter == "A" else 1)
        for letter, name in options
    }
    return {letter: weight / sum(weights.values()) for letter, weight in weights.items()}


class Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def send(self, status, body, **headers):
        content = body if isinstance(body, bytes) else json.dumps(body).encode()
        self.send_response(status)
        for name, value in {
            "Content-Type": "application/json",
            "Content-Length": len(content),
            **headers,
        }.items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(content)

    def do_POST(self):
        state, body = self.server.state, json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        prompt = body["messages"][0]["content"]
        with state.lock:
            state.requests.append(body | {"key": self.headers["Authorization"]})
            fault = state.faults.pop(len(state.requests), None) or (
                "refusal" if "forbidden" in prompt else None
            )
        if callable(fault):
            fault()
        if fault == "drop" or callable(fault):
            return self.connection.close()
        if fault == "malformed":
            return self.send(200, b'{"choices": [')
        if isinstance(fault, int):
            return self.send(
                fault, {"error": {"message": self.headers["Authorization"]}}, **{"Retry-After": "0.05"}
            )
        if body.get("top_logprobs", 0) > state.cap or (state.is_strict and "chat_template_kwargs" in body):
            return self.send(400, {"error": {"message": "unsupported parameter"}})
        ranked = sorted(chances(prompt).items(), key=lambda item: -item[1])
        choice = {
            "index": 0,
            "finish_reason": "stop",
            "message": {"role": "assistant", "content": ranked[0][0]},
        }
        if "response_format" in body:
            choice["message"]["content"] = "<think>Hm.</think>" * state.thinks + json.dumps(
                {"answer": ranked[0][0]}
            )
        elif state.gives_logprobs:
            is_wordy = state.thinks or (state.needs_prefill and len(body["messages"]) == 1)
            top = [
                {"token": f" {word}", "logprob": math.log(chance)}
                for word, chance in ([("The", 1)] if is_wordy else ranked)
            ]
            choice["logprobs"] = {"content": [top[0] | {"top_logprobs": top[: body["top_logprobs"]]}]}
        if fault == "refusal":
            choice = choice | {"message": {"role": "assistant", "content": None, "refusal": "No."}}
        state.answered[prompt] += 1
        return self.send(
            200, {"id": "1", "object": "chat.completion", "created": 0, "model": "m", "choices": [choice]}
        )


@contextmanager
def chat_server():
    """`faults` says what happens to a request, by its number."""
    state = SimpleNamespace(requests=[], answered=Counter(), faults={}, lock=threading.Lock(), cap=20)
    state.gives_logprobs, state.is_strict, state.thinks, state.needs_prefill = True, False, False, False
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.state, state.spec = state, f"openai:org/model:7b@http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield state
        server.shutdown()
