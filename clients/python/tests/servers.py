"""A real `countersign dev` on the embedded database, and a proxy that loses what it is told to. All on loopback."""

import json
import os
import subprocess
import threading
import time
from contextlib import closing, contextmanager
from dataclasses import dataclass
from http.client import HTTPConnection
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

ROOT = Path(__file__).parents[3]


def exchange(url, method, path, body, authorization):
    with closing(HTTPConnection(url.removeprefix("http://"), timeout=60)) as connection:
        connection.request(method, path, body, {"authorization": authorization, "content-type": "application/json"})
        response = connection.getresponse()
        return response.status, {}, response.read()


@dataclass
class Ledger:
    url: str
    token: str
    approver: str

    def staff(self, method, path, body=None):
        sent = None if body is None else json.dumps(body)
        status, _, text = exchange(self.url, method, f"/v1{path}", sent, f"Bearer {self.approver}")
        assert status == 200, text
        return json.loads(text)

    def decide(self, verb, approval_id, comment=None):
        self.staff("POST", f"/approvals/{approval_id}/{verb}", {"confirmed": True, "comment": comment})

    def input_of(self, approval_id):
        return self.staff("POST", f"/approvals/{approval_id}/review", {})["command"]["contents"]

    def pending(self):
        return [request["id"] for request in self.staff("GET", "/approvals?status=pending")["data"]]


@contextmanager
def serve(rules, folder):
    cli = ["node", ROOT / "dist/cli.js"]
    place = {"cwd": folder, "env": {"PATH": os.environ["PATH"]}, "text": True}

    def token(*options):
        return subprocess.check_output([*cli, "tokens", "create", "--for", *options], **place).strip()

    dev = [*cli, "dev", "--json", "--host", "127.0.0.1", "--port", "0", "--rules", rules]
    with subprocess.Popen(dev, stdout=subprocess.PIPE, **place) as server:
        try:
            url = json.loads(server.stdout.readline())["url"]
            scopes = "action-ledger:read,action-ledger:approve"
            yield Ledger(url, token("agent:bot"), token("user:maria", "--actor-type", "staff", "--scopes", scopes))
        finally:
            server.terminate()


def through(forward):
    return forward()


def lost_request(forward):
    return None


def lost_answer(forward):
    forward()


def page(status, headers=None, body=b"<html>"):
    return lambda forward: (status, headers or {}, body)


class Proxy(ThreadingHTTPServer):
    """Each request meets the next fault, and once those are used up, the server."""

    def __init__(self, upstream, faults, tls=None):
        super().__init__(("127.0.0.1", 0), Relay)
        self.upstream, self.faults = upstream, list(faults)
        if tls:
            self.socket = tls.wrap_socket(self.socket, server_side=True)
        self.url = f"{'https' if tls else 'http'}://127.0.0.1:{self.server_port}"
        self.steps, self.times = [], []
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()


class Relay(BaseHTTPRequestHandler):
    def relay(self):
        proxy = self.server
        body = self.rfile.read(int(self.headers.get("content-length", 0))) or None
        proxy.steps.append(self.path.split("?")[0].split("/")[-1])
        proxy.times.append(time.monotonic())
        fault = proxy.faults.pop(0) if proxy.faults else through
        answer = fault(lambda: exchange(proxy.upstream, self.command, self.path, body, self.headers["authorization"]))
        if answer is not None:
            status, headers, text = answer
            self.send_response_only(status)
            for name, value in {**headers, "content-length": len(text)}.items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(text)

    do_GET = do_POST = relay
