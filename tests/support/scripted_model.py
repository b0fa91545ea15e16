"""A model that follows a script, in the four wire formats that the clients speak.

Each request that offers tools takes one step, and the last step repeats. Others, such as for a title, take none.
"""

import json
import threading
from collections.abc import Iterator, Mapping, Sequence
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

Json = dict[str, Any]
# Steps; or, for agents that work side by side, steps for the requests that hold each of these texts.
Script = Sequence[Json] | Mapping[str, Sequence[Json]]

KEY = "made-up-key-0123456789"
# What each reply costs. Part of the input is cached, and part of the output is reasoning.
INPUT, CACHED, OUTPUT, REASONING = 100, 40, 20, 5

# The name of each client's shell tool, and of its argument.
SHELLS = {"Bash": "command", "exec_command": "cmd", "run_shell_command": "command", "bash": "command"}
ERRORS = {401: "authentication_error", 429: "rate_limit_error"}


def shell(line: str, **arguments: object) -> Json:
    return {"shell": line, "arguments": arguments}


def call(tool: str, **arguments: object) -> Json:
    return {"tool": tool, "arguments": arguments}


def say(text: str) -> Json:
    return {"text": text}


def report(status: str = "done", **fields: object) -> Json:
    return say(json.dumps({"status": status, **fields}))


def fail(status: int, *, headers: Mapping[str, str] = {}, **error: object) -> Json:
    return {"status": status, "headers": headers, "error": error}


def hang() -> Json:
    return {"hang": True}


def tools_of(request: Json) -> list[str]:
    """The names of the tools that a request offers."""
    offered = [*request.get("tools", ())]
    for item in request.get("input", ()):
        offered += item.get("tools", ())
    offered = [each for tool in offered for each in tool.get("functionDeclarations") or tool.get("tools") or [tool]]
    return [tool.get("function", tool).get("name") or tool["type"] for tool in offered]


def anthropic(step: Json, number: int, request: Json) -> Iterator[Json]:
    usage = {"input_tokens": INPUT - CACHED, "cache_read_input_tokens": CACHED, "output_tokens": 1}
    message = {"id": f"msg_{number}", "type": "message", "role": "assistant", "model": request["model"], "content": []}
    if "tool" in step:
        block = {"type": "tool_use", "id": f"toolu_{number}", "name": step["tool"], "input": {}}
        delta = {"type": "input_json_delta", "partial_json": json.dumps(step["arguments"])}
    else:
        block, delta = {"type": "text", "text": ""}, {"type": "text_delta", "text": step["text"]}
    yield {"type": "message_start", "message": {**message, "usage": usage}}
    yield {"type": "content_block_start", "index": 0, "content_block": block}
    yield {"type": "content_block_delta", "index": 0, "delta": delta}
    yield {"type": "content_block_stop", "index": 0}
    reason = "tool_use" if "tool" in step else "end_turn"
    yield {"type": "message_delta", "delta": {"stop_reason": reason}, "usage": {"output_tokens": OUTPUT}}
    yield {"type": "message_stop"}


def responses(step: Json, number: int, request: Json) -> Iterator[Json]:
    item: Json
    if "code" in step:
        item = {"type": "custom_tool_call", "call_id": f"call_{number}", "name": "exec", "input": step["code"]}
    elif "tool" in step:
        item = {"type": "function_call", "call_id": f"call_{number}", "name": step["tool"]}
        item["arguments"] = json.dumps(step["arguments"])
        item |= {"namespace": step["namespace"]} if "namespace" in step else {}
    else:
        item = {"type": "message", "id": f"msg_{number}", "role": "assistant"}
        item["content"] = [{"type": "output_text", "text": step["text"]}]
    usage = {
        "input_tokens": INPUT,
        "input_tokens_details": {"cached_tokens": CACHED},
        "output_tokens": OUTPUT,
        "output_tokens_details": {"reasoning_tokens": REASONING},
        "total_tokens": INPUT + OUTPUT,
    }
    yield {"type": "response.created", "response": {"id": f"resp_{number}"}}
    yield {"type": "response.output_item.done", "item": item}
    yield {"type": "response.completed", "response": {"id": f"resp_{number}", "usage": usage}}


def chat(step: Json, number: int, request: Json) -> Iterator[Json]:
    chunk = {"id": f"chat_{number}", "object": "chat.completion.chunk", "created": 1, "model": request["model"]}
    delta: Json = {"role": "assistant"}
    if "tool" in step:
        function = {"name": step["tool"], "arguments": json.dumps(step["arguments"])}
        delta["tool_calls"] = [{"index": 0, "id": f"call_{number}", "type": "function", "function": function}]
    else:
        delta["content"] = step["text"]
    usage = {
        "prompt_tokens": INPUT,
        "prompt_tokens_details": {"cached_tokens": CACHED},
        "completion_tokens": OUTPUT,
        "completion_tokens_details": {"reasoning_tokens": REASONING},
        "total_tokens": INPUT + OUTPUT,
    }
    reason = "tool_calls" if "tool" in step else "stop"
    yield {**chunk, "choices": [{"index": 0, "delta": delta, "finish_reason": None}]}
    yield {**chunk, "choices": [{"index": 0, "delta": {}, "finish_reason": reason}], "usage": usage}


def gemini(step: Json, number: int, request: Json) -> Iterator[Json]:
    part = {"functionCall": {"name": step["tool"], "args": step["arguments"]}} if "tool" in step else step
    usage = {
        "promptTokenCount": INPUT,
        "cachedContentTokenCount": CACHED,
        "candidatesTokenCount": OUTPUT - REASONING,
        "thoughtsTokenCount": REASONING,
        "totalTokenCount": INPUT + OUTPUT,
    }
    candidate = {"content": {"role": "model", "parts": [part]}, "finishReason": "STOP", "index": 0}
    yield {"candidates": [candidate], "usageMetadata": usage}


FORMATS = {"/messages": anthropic, "/responses": responses, "/completions": chat, ":streamGenerateContent": gemini}


class Model(ThreadingHTTPServer):
    def __init__(self, port: int, script: Script) -> None:
        super().__init__(("127.0.0.1", port), _Handler)
        scripts = script if isinstance(script, Mapping) else {"": script}
        self.scripts = {text: list(steps) for text, steps in scripts.items()}
        # The bodies of the requests that took a step, and the paths of all GET requests.
        self.requests: list[Json] = []
        self.visits: list[str] = []
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def step_for(self, request: Json) -> Json:
        tools = tools_of(request)
        if not tools:
            return say("An aside.")
        self.requests.append(request)
        steps = next(steps for text, steps in self.scripts.items() if text in json.dumps(request))
        step = steps.pop(0) if len(steps) > 1 else steps[0]
        if "shell" not in step:
            return step
        if "exec" in tools:
            # Codex's newer models reach the shell through a script.
            return {"code": f"text(await tools.exec_command({json.dumps({'cmd': step['shell']})}))"}
        # A model can call a tool that it was not offered; the client must refuse it.
        tool = next((name for name in SHELLS if name in tools), "bash")
        return call(tool, **{SHELLS[tool]: step["shell"]}, **step["arguments"])


class _Handler(BaseHTTPRequestHandler):
    server: Model

    def do_GET(self) -> None:
        self.server.visits.append(self.path)
        self._reply(404, "application/json", "{}")

    def do_POST(self) -> None:
        request = json.loads(self.rfile.read(int(self.headers["content-length"])))
        path = self.path.partition("?")[0]
        events = next((events for ending, events in FORMATS.items() if path.endswith(ending)), None)
        if events is None:
            return self._reply(404, "application/json", "{}")
        step = self.server.step_for(request) if KEY in str(self.headers) else fail(401)
        if "hang" in step:
            threading.Event().wait()
        if status := step.get("status"):
            error = {"type": ERRORS.get(status, "api_error"), "message": "scripted failure", **step["error"]}
            body = {"type": "error", "error": {**error, "code": status} if events is gemini else error}
            return self._reply(status, "application/json", json.dumps(body), step["headers"])
        # Some clients drop a message whose id they saw in an earlier run.
        number = len(json.dumps(request))
        stream = "".join(
            (f"event: {event['type']}\n" if "type" in event else "") + f"data: {json.dumps(event)}\n\n"
            for event in events(step, number, request)
        )
        return self._reply(200, "text/event-stream", stream + ("data: [DONE]\n\n" if events is chat else ""))

    def _reply(self, status: int, kind: str, body: str, headers: Mapping[str, str] = {}) -> None:
        self.send_response(status)
        for name, value in {"content-type": kind, "content-length": str(len(body)), **headers}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body.encode())

    def log_message(self, format: str, *args: object) -> None:
        pass
