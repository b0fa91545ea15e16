"""The real agent CLIs: install them (`python -m tests.support.clients`), and run them against the scripted model.

A client only ever runs in a network namespace of its own, with a cleared environment and a made-up key.
"""

import fcntl
import functools
import json
import os
import pickle
import platform
import shutil
import socket
import struct
import subprocess
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from tests.support.scripted_model import KEY, Json, Model, Script

ROOT = Path(__file__).resolve().parents[2]
TOOLS = ROOT / ".tools" / "clients"
BIN = TOOLS / "bin"
ARCH = "arm64" if platform.machine() == "aarch64" else "x64"

# Each program's package, and its file there. Native builds are named outright, because the install scripts that
# would choose them also run them, outside any namespace. Pi needs a newer Node than many machines have.
PROGRAMS = {
    "claude": (f"@anthropic-ai/claude-code-linux-{ARCH}", "2.1.358", "claude"),
    "codex": ("@openai/codex", "0.177.4", "bin/codex.js"),
    "gemini": ("@google/gemini-cli", "0.72.0", "bundle/gemini.js"),
    "opencode": (f"opencode-linux-{ARCH}", "1.19.5", "bin/opencode"),
    "pi": ("@earendil-works/pi-coding-agent", "1.11.0", "dist/bundle/cli.js"),
    "node": (f"node-linux-{ARCH}", "22.24.0", "bin/node"),
}
NAMES = ("claude", "codex", "gemini", "opencode", "pi")
STAMP = TOOLS / "installed"
NAMESPACE = ("unshare", "--net", *(["--map-root-user"] if os.getuid() else []))

MODEL_PORT, LISTENER_PORT = 18080, 18081
MODEL = f"http://127.0.0.1:{MODEL_PORT}"
# Stands for the rest of the network. `Ran.visits` has the paths that were fetched from it.
LISTENER = f"http://127.0.0.1:{LISTENER_PORT}"


class Ran(NamedTuple):
    returncode: int
    stdout: str
    stderr: str
    # The bodies of the requests that took a step of the script.
    requests: list[Json]
    visits: list[str]


@functools.cache
def available() -> bool:
    """Whether the clients are installed, and this machine lets us make the namespace that they run in."""
    return _installed() and subprocess.run([*NAMESPACE, "true"], capture_output=True).returncode == 0


def _installed() -> bool:
    return STAMP.exists() and STAMP.read_text() == repr(PROGRAMS)


def install() -> None:
    if _installed():
        return
    if sys.platform != "linux" or not shutil.which("npm"):
        print("The tests with real agent clients are skipped: they need npm, on Linux.")
        return
    shutil.rmtree(TOOLS, ignore_errors=True)
    BIN.mkdir(parents=True)
    flags = ["--ignore-scripts", "--no-package-lock", "--no-audit", "--no-fund", "--loglevel=error"]
    packages = [f"{package}@{version}" for package, version, _ in PROGRAMS.values()]
    subprocess.run(["npm", "install", "--prefix", TOOLS, *flags, *packages], check=True)
    for name, (package, _, file) in PROGRAMS.items():
        (BIN / name).symlink_to(Path("..", "node_modules", package, file))
        (BIN / name).chmod(0o755)
    STAMP.write_text(repr(PROGRAMS))


def run(
    client: str | Sequence[str],
    home: Path,
    script: Script,
    argv: Sequence[str | Path],
    *,
    cwd: Path,
    env: Mapping[str, str] = {},
) -> Ran:
    """Run `argv` with these clients on PATH, logged in to a model that follows `script`. `env` has the last word."""
    names = [client] if isinstance(client, str) else client
    programs = home / ".local" / f"{'-'.join(names)}-bin"
    if not programs.exists():
        programs.mkdir(parents=True)
        for name in names:
            (programs / name).symlink_to(BIN / name)
    # The other clients stay off PATH, so that the default agent is one of these.
    path = [programs, (BIN / "node").resolve().parent, Path(sys.executable).parent, "/usr/bin", "/bin"]
    variables = {"HOME": str(home), "PATH": os.pathsep.join(map(str, path)), "LANG": "C.UTF-8"}
    if os.getuid():
        # In the namespace we are root, and Claude Code refuses a /tmp/claude-0 that the real root made.
        (home / "tmp").mkdir(exist_ok=True)
        variables["TMPDIR"] = str(home / "tmp")
    for name in names:
        variables |= _log_in(name, home)
    order = (script, argv, cwd, {**variables, **env})
    inside = [sys.executable, "-c", "from tests.support.clients import _inside; _inside()"]
    done = subprocess.run(
        [*NAMESPACE, *inside], input=pickle.dumps(order), stdout=subprocess.PIPE, cwd=ROOT, check=True
    )
    return Ran(*pickle.loads(done.stdout))


def _inside() -> None:
    script, argv, cwd, env = pickle.load(sys.stdin.buffer)
    with socket.socket() as handle:
        set_flags, up = 0x8914, 1
        fcntl.ioctl(handle, set_flags, struct.pack("16sH22x", b"lo", up))
    model, listener = Model(MODEL_PORT, script), Model(LISTENER_PORT, script)
    done = subprocess.run(argv, cwd=cwd, env=env, input="", capture_output=True, text=True, timeout=600)
    pickle.dump((done.returncode, done.stdout, done.stderr, model.requests, listener.visits), sys.stdout.buffer)


def _log_in(client: str, home: Path) -> dict[str, str]:
    """Point the client at the scripted model as a user would, with few retries. Files already there are kept."""
    files: dict[str, str | Json] = {}
    if client == "claude":
        env = {"ANTHROPIC_BASE_URL": MODEL, "ANTHROPIC_API_KEY": KEY, "CLAUDE_CODE_MAX_RETRIES": "0"}
        env["CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC"] = "1"
    elif client == "codex":
        env = {"OPENAI_API_KEY": KEY}
        files[".codex/config.toml"] = (
            'model = "scripted"\nmodel_provider = "scripted"\n[analytics]\nenabled = false\n'
            f'[model_providers.scripted]\nname = "scripted"\nbase_url = "{MODEL}/v1"\nenv_key = "OPENAI_API_KEY"\n'
            'wire_api = "responses"\nrequest_max_retries = 0\nstream_max_retries = 0\n'
        )
    elif client == "gemini":
        env = {"GEMINI_API_KEY": KEY, "GOOGLE_GEMINI_BASE_URL": MODEL}
        files[".gemini/settings.json"] = {
            "security": {"auth": {"selectedType": "gemini-api-key"}},
            "model": {"name": "gemini-2.5-flash"},
            "general": {"maxAttempts": 1},
            "privacy": {"usageStatisticsEnabled": False},
        }
    elif client == "opencode":
        env = {"OPENCODE_DISABLE_MODELS_FETCH": "1"}
        provider: Json = {"npm": "@ai-sdk/openai-compatible", "options": {"baseURL": f"{MODEL}/v1"}}
        provider["models"] = {"model": {"cost": {"input": 1, "output": 2}}}
        files[".config/opencode/opencode.json"] = {"model": "scripted/model", "provider": {"scripted": provider}}
        files[".local/share/opencode/auth.json"] = {"scripted": {"type": "api", "key": KEY}}
    else:
        env = {"PI_OFFLINE": "1"}
        model = {"id": "model", "cost": {"input": 1, "output": 2, "cacheRead": 0, "cacheWrite": 0}}
        provider = {"baseUrl": f"{MODEL}/v1", "api": "openai-completions", "models": [model]}
        files[".pi/agent/models.json"] = {"providers": {"scripted": provider}}
        files[".pi/agent/auth.json"] = {"scripted": {"type": "api_key", "key": KEY}}
        settings = {"defaultProvider": "scripted", "defaultModel": "model", "retry": {"enabled": False}}
        files[".pi/agent/settings.json"] = settings
    for name, content in files.items():
        if not (home / name).exists():
            (home / name).parent.mkdir(parents=True, exist_ok=True)
            (home / name).write_text(content if isinstance(content, str) else json.dumps(content))
    return env


if __name__ == "__main__":
    install()
