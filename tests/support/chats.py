"""Messages in OpenAI's form."""


def user(text):
    return {"role": "user", "content": text}


def reply(text):
    return {"role": "assistant", "content": text}


def call(*names, text=None, arguments="{}"):
    calls = [{"type": "function", "function": {"name": name, "arguments": arguments}} for name in names]
    return reply(text) | {"tool_calls": calls}


def result(text):
    return {"role": "tool", "content": text}


def tool(name, description):
    return {"type": "function", "function": {"name": name, "description": description, "parameters": {}}}


SYSTEM = {"role": "system", "content": "Be brief."}
