"""A client for `git loop mcp` that reads the wire itself, so that a stray line on stdout fails the test."""

import itertools
import json
import subprocess

from tests.support.repo import BIN


class Client:
    def __init__(self, repo, *args, env=None):
        self._numbers, pipe = itertools.count(), subprocess.PIPE
        self.server = subprocess.Popen(
            [BIN / "git-loop", "mcp", *args], cwd=repo.path, env=repo.home.env | (env or {}), stdin=pipe, stdout=pipe
        )
        about = {"name": "test", "version": "1"}
        self.request("initialize", protocolVersion="2025-06-18", capabilities={}, clientInfo=about)
        self._send(method="notifications/initialized")

    def __enter__(self):
        return self

    def __exit__(self, *_):
        assert self.server.communicate(timeout=60)[0] == b""

    def _send(self, **message):
        self.server.stdin.write(json.dumps({"jsonrpc": "2.0", **message}).encode() + b"\n")
        self.server.stdin.flush()

    def request(self, method, **params):
        self._send(id=(number := next(self._numbers)), method=method, params=params)
        reply = json.loads(self.server.stdout.readline())
        assert reply["id"] == number
        return reply["result"]

    def tools(self):
        return {tool["name"] for tool in self.request("tools/list")["tools"]}

    def call(self, tool, /, *, fails=False, **arguments):
        result = self.request("tools/call", name=tool, arguments=arguments)
        assert bool(result.get("isError")) == fails, result
        return json.loads(result["content"][0]["text"])
