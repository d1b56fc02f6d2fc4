import socket
import ssl
import subprocess
import sys
import time
import traceback
from email.utils import formatdate
from unittest.mock import Mock

import pytest
from servers import Proxy, lost_answer, lost_request, page, through

from countersign import Client, CountersignError, current_claim


@pytest.mark.parametrize("keyed", [True, False])
def test_repeats_lost_requests_and_lost_answers_with_one_claim(client, faulty, run, key, keyed):
    unlucky, proxy = faulty(lost_request, lost_answer, page(502), through, lost_answer, lost_request)
    body = Mock(side_effect=lambda: current_claim().command_id)
    command_id = run(unlucky, "pay", {}, body, key if keyed else None)
    assert proxy.steps == ["commands"] * 4 + ["outcome"] * 3
    body.assert_called_once()
    assert client.command(command_id).state == "succeeded"


@pytest.mark.parametrize("later", ["3600", formatdate(time.time() + 7200, usegmt=True)], ids=["seconds", "date"])
def test_comes_back_no_sooner_than_retry_after_and_gives_up_if_that_is_too_late(faulty, later):
    client, proxy = faulty(page(429, {"retry-after": "1"}), page(503, {"retry-after": later}))
    with pytest.raises(CountersignError) as caught, client.claim("pay", {}):
        pytest.fail("ran")
    assert (caught.value.code, len(proxy.steps)) == ("UNAVAILABLE", 2)
    assert caught.value.retry_after_seconds >= 3600
    assert proxy.times[1] - proxy.times[0] >= 1


@pytest.mark.parametrize(
    "answer",
    [
        page(200),
        page(302, {"location": "/login"}),
        page(307, {"location": "/v1/commands"}),
        page(200, body=b'{"ok": true}'),
        page(200, body=b'{"state": "claimed"}'),
        page(200, body=b"[]"),
    ],
)
def test_runs_nothing_on_an_answer_that_is_not_countersigns_and_follows_no_redirect(faulty, run, answer):
    client, proxy = faulty(answer)
    with pytest.raises(CountersignError, match="URL"):
        run(client, "pay", {}, pytest.fail)
    assert proxy.steps == ["commands"]


def test_runs_nothing_without_a_server(run):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        client = Client(f"http://127.0.0.1:{deaf.getsockname()[1]}", token="t", retry_for=0.05)
        with pytest.raises(CountersignError, match="Cannot reach") as caught:
            run(client, "pay", {}, pytest.fail)
    assert (caught.value.code, caught.value.reason) == ("UNAVAILABLE", "Unreachable")


def test_runs_nothing_on_a_claim_that_arrives_after_its_deadline(faulty):
    client, _ = faulty(lambda forward: (forward(), time.sleep(1.1))[0])
    with pytest.raises(CountersignError, match="passed its deadline"), client.claim("short", {}):
        pytest.fail("ran")


def test_reads_a_deadline_by_the_servers_clock(faulty):
    then = b'{"state": "claimed", "commandId": "c1", "deadline": "2020-01-01T00:01:00.000Z"}'
    client, _ = faulty(page(200, {"date": "Wed, 01 Jan 2020 00:00:00 GMT"}, then), page(200, body=b'{"entryId": "e"}'))
    with client.claim("pay", {}) as claim:
        assert not claim.expired


def test_waits_through_an_outage_that_outlasts_its_retries(faulty, ledger, run, key):
    client, proxy = faulty(through, lost_request, page(503), retry_for=0)

    def approve(held):
        ledger.decide("approve", held.approval_id)

    assert run(client, "held", {key: 1}, lambda: "ran", wait=True, on_held=approve) == "ran"
    assert proxy.steps == ["commands", "wait", "wait", "wait", "commands", "outcome"]


def test_asks_anew_when_its_request_is_superseded(faulty, ledger, run, key):
    superseded = b'{"id": "old", "status": "superseded", "comment": null, "expiresAt": "2020-01-01T00:00:00.000Z"}'
    client, _ = faulty(through, page(200, body=superseded))
    steps = [lambda id: None, lambda id: ledger.decide("approve", id)]
    value = run(client, "held", {key: 1}, lambda: "ran", wait=True, on_held=lambda it: steps.pop(0)(it.approval_id))
    assert (value, steps) == ("ran", [])


def test_sends_nothing_to_a_server_whose_certificate_it_does_not_trust(ledger, tmp_path, monkeypatch):
    make = "req -x509 -newkey ed25519 -nodes -subj /CN=test -addext subjectAltName=IP:127.0.0.1 -out cert -keyout key"
    subprocess.run([f"{sys.base_prefix}/bin/openssl", *make.split()], cwd=tmp_path, check=True)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(tmp_path / "cert", tmp_path / "key")
    with Proxy(ledger.url, [], tls) as proxy:
        with pytest.raises(CountersignError, match="CERTIFICATE_VERIFY_FAILED"):
            Client(proxy.url, token=ledger.token, retry_for=0).ask("pay", {})
        assert proxy.steps == []
        monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "cert"))
        assert Client(proxy.url, token=ledger.token).ask("pay", {}).would == "run"


def test_reports_without_the_value_that_a_proxy_finds_too_large(client, faulty, run, key):
    assert run(faulty(through, page(413))[0], "pay", {}, lambda: "value", key) == "value"
    command = client.command(key=key)
    assert (command.state, command.value) == ("succeeded", None)


def test_hands_over_the_value_of_an_effect_whose_report_never_gets_through(faulty, run, caplog):
    client, _ = faulty(through, *[lost_request] * 9, report_for=0.15)
    command_id = run(client, "pay", {}, lambda: current_claim().command_id)
    assert f"The outcome of command {command_id} was not recorded" in caplog.text


def test_asks_for_the_token_before_each_request(ledger):
    token = Mock(return_value=f"{ledger.token}\n")
    with Client(f"{ledger.url}/v1/", token=token).claim("pay", {}):
        pass
    assert token.call_count == 2


def test_quotes_neither_a_token_nor_a_url_that_may_hold_one(ledger):
    secret = "hunter2"
    for url, token in [
        (ledger.url, f"a\n{secret}"),
        (ledger.url, lambda: f"é{secret}"),
        (ledger.url, secret),
        (f"http://me:{secret}@127.0.0.1", "t"),
        (f"http://127.0.0.1/?token={secret}", "t"),
    ]:
        with pytest.raises(CountersignError) as caught:
            Client(url, token=token).ask("pay", {})
        assert secret not in "".join(traceback.format_exception(caught.value)) + repr(vars(caught.value))
    assert secret not in repr(vars(Client(token=secret)))
