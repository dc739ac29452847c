import json
import threading
from contextlib import ExitStack

import httpx
import pytest
from toy_router import NEW, OLD

import jeva
from jeva.serving.requests import Limits
from jeva.serving.server import address_of, build_server, listen


@pytest.fixture(scope="module")
def serve():
    """Starts a server on loopback and returns a client of it."""
    with ExitStack() as stack:

        def serve(model, key=None, limits=None, **more):
            listener = listen("127.0.0.1", 0)
            server = build_server(model, key, limits or Limits(), **more)
            client = httpx.Client(base_url=address_of(listener), timeout=60, trust_env=False)
            thread = threading.Thread(target=server.run, args=[[listener]], daemon=True)
            thread.start()
            stack.callback(thread.join, 60)
            stack.callback(setattr, server, "should_exit", True)
            return stack.enter_context(client)

        yield serve


@pytest.fixture(scope="session")
def toy_tools():
    return [
        {"name": name, "description": f"about {name}s", "inputSchema": {"type": "object"}}
        for name in OLD + NEW
    ]


@pytest.fixture(scope="session")
def init(tmp_path_factory):
    def init(tools, out, **more):
        (path := tmp_path_factory.mktemp("tools") / "tools.json").write_text(json.dumps(tools))
        return jeva.init(path, out, **more)

    return init


@pytest.fixture(scope="session")
def catalogue(init, toy_tools, encoder, tmp_path_factory):
    """An export with the first four tools. Tests must not change it."""
    return init(toy_tools[:4], tmp_path_factory.mktemp("catalogue") / "model", encoder=encoder)


@pytest.fixture(scope="session")
def samples():
    """A server's metrics, by name and labels."""
    from prometheus_client.parser import text_string_to_metric_families

    return lambda client: {
        (sample.name, *(value for _, value in sorted(sample.labels.items()))): sample.value
        for family in text_string_to_metric_families(client.get("/metrics").text)
        for sample in family.samples
    }
