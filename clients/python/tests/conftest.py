import asyncio
from contextlib import ExitStack
from pathlib import Path
from uuid import uuid4

import pytest
from servers import ROOT, Proxy, serve

from countersign import Client


@pytest.fixture(scope="session")
def ledger(tmp_path_factory):
    with serve(Path(__file__).with_name("rules.yaml"), tmp_path_factory.mktemp("ledger")) as ledger:
        yield ledger


@pytest.fixture(scope="session")
def shop(tmp_path_factory):
    """The server of the manual's examples, which find it by the environment."""
    rules = ROOT / "apps/example/src/snippets/elsewhere/countersign.yaml"
    with serve(rules, tmp_path_factory.mktemp("shop")) as ledger, pytest.MonkeyPatch.context() as patch:
        patch.setenv("COUNTERSIGN_URL", ledger.url)
        patch.setenv("COUNTERSIGN_TOKEN", ledger.token)
        yield ledger


@pytest.fixture
def client(ledger):
    return Client(ledger.url, token=ledger.token)


@pytest.fixture
def faulty(ledger):
    with ExitStack() as proxies:

        def connect(*faults, **options):
            proxy = proxies.enter_context(Proxy(ledger.url, faults))
            return Client(proxy.url, token=ledger.token, **options), proxy

        yield connect


@pytest.fixture
def key():
    return f"clé /?&{uuid4()}"


@pytest.fixture(params=["plain", "async"])
def run(request):
    """Calls `body` through a decorated function of either kind."""

    def run(client, action, input, body, key=None, **options):
        gate = client.gate(action, input=lambda: input, key=key and (lambda: key), **options)

        async def awaited():
            return body()

        return gate(lambda: body())() if request.param == "plain" else asyncio.run(gate(awaited)())

    return run
