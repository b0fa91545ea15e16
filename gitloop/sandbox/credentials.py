"""Where credentials usually are: files, variables, and settings that mix them with things a job needs."""

import os
import re
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from fnmatch import fnmatchcase

from gitloop.base.redact import holds_token
from gitloop.base.secret_values import is_secret

if sys.platform != "win32":
    import pwd

_IN_HOME = """
    .ssh .gnupg .aws .azure .kube .docker .oci .netrc .git-credentials .git-credential-cache .pypirc .pgpass .my.cnf
    .cargo/credentials .cargo/credentials.toml .gem/credentials .m2/settings-security.xml .composer/auth.json
    .vault-token .terraform.d/credentials.tfrc.json .terraformrc .pulumi/credentials.json .s3cfg .boto .gsutil .fly
    .password-store .1password .Xauthority .bash_history .zsh_history .mozilla .thunderbird .pki .huggingface/token
    snap/firefox snap/chromium
    .claude .claude.json .claude.json.backup .codex .gemini .pi/agent/auth.json .kimi .kimi-code .cursor .copilot
    .aider.conf.yml .aider/oauth-keys.env .env
    Library/Keychains Library/Cookies
""".split()  # noqa: SIM905
_IN_CONFIG = """
    git-loop/keys git/credentials gh hub glab-cli gcloud doctl op sops/age rclone containers/auth.json
    helm/registry pypoetry/auth.toml composer/auth.json github-copilot claude cursor opencode google-chrome chromium
    BraveSoftware microsoft-edge vivaldi
""".split()  # noqa: SIM905
_IN_DATA = ("keyrings", "kwalletd", "python_keyring", "uv/credentials", "gem/credentials", "opencode/auth.json")
_IN_CACHE = ("huggingface/token", "huggingface/stored_tokens", "git/credential")
_IN_SYSTEM = ("/etc/shadow", "/etc/shadow-", "/etc/gshadow", "/etc/ssl/private", "/etc/krb5.keytab")
_HOST_KEYS = tuple(f"/etc/ssh/ssh_host_{kind}_key" for kind in ("rsa", "ecdsa", "ed25519"))
# Variables that move a credential away from its usual place.
_POINTERS = """
    GNUPGHOME KUBECONFIG DOCKER_CONFIG DOCKER_CERT_PATH GH_CONFIG_DIR NETRC CLOUDSDK_CONFIG AZURE_CONFIG_DIR XAUTHORITY
    GOOGLE_APPLICATION_CREDENTIALS AWS_CONFIG_FILE PGPASSFILE PASSWORD_STORE_DIR CLAUDE_CONFIG_DIR CODEX_HOME
""".split()  # noqa: SIM905
_FILE_POINTER = r"(?:TOKEN|SECRET|PASSWORD|CREDENTIALS|KEY|AUTH)_(?:FILE|PATH)$"
# Variables that lead to a program which acts for the user.
_SERVICES = """
    SSH_AUTH_SOCK SSH_AGENT_PID SSH_ASKPASS GIT_ASKPASS GPG_AGENT_INFO GPG_TTY DBUS_SESSION_BUS_ADDRESS DOCKER_HOST
    DISPLAY WAYLAND_DISPLAY TMUX XDG_RUNTIME_DIR KRB5CCNAME
""".split()  # noqa: SIM905
# Settings that a job needs, with the variable that points a tool at another copy.
_SETTINGS = {
    "home/.npmrc": "npm_config_userconfig",
    "config/pip/pip.conf": "PIP_CONFIG_FILE",
    "home/.pip/pip.conf": "PIP_CONFIG_FILE",
    "config/uv/uv.toml": "UV_CONFIG_FILE",
    "home/.gitconfig": "GIT_CONFIG_GLOBAL",
    "config/git/config": "",
    "config/pnpm/rc": "",
    "config/go/env": "",
    "home/.yarnrc": "",
    "home/.yarnrc.yml": "",
    "home/.m2/settings.xml": "",
    "home/.gradle/gradle.properties": "",
    "home/.cargo/config.toml": "",
    "home/.cargo/config": "",
    "home/.condarc": "",
    "home/.bunfig.toml": "",
}
# A user's name alone is no secret, but one that is this long may be a token.
_LOGIN_IN_URL = r"(?<=://)[^\s/:@]*:[^\s/@]+@|(?<=https://)[^\s/@]{20,}@"
# The keys that git signs with are hidden, so a test that commits would fail for a user who signs.
NO_SIGNING = "\n[commit]\ngpgSign = false\n[tag]\ngpgSign = false\nforceSignAnnotated = false\n"
_SECRET_SETTING = (
    r"(?i):_authToken|^\s*key\s*="
    r"|(?:token|password|passphrase|secret|secretkey|_auth|authident|extraheader|api.?key)\s*[=:]"
)


def is_passed(name: str, variables: Sequence[str]) -> bool:
    """Return True if `name` matches one of `variables`, the names or globs that a job may see."""
    return any(fnmatchcase(name, pattern) for pattern in variables)


def withheld(name: str, value: str) -> bool:
    """Return True if this variable is kept from a job by default."""
    return name in _SERVICES or is_secret(name, value) or holds_token(value)


def without_credentials(env: Mapping[str, str], variables: Sequence[str]) -> dict[str, str]:
    kept = {}
    for name, value in env.items():
        if is_passed(name, variables):
            kept[name] = value
        elif not withheld(name, bare := _without_login(value)):
            # A registry's address is kept: without it, packages of the same names would come from the public one.
            kept[name] = bare
        elif name.startswith("GIT_CONFIG_VALUE_"):
            kept[name] = ""  # git refuses to run when one of these is missing.
    return kept


def files(env: Mapping[str, str], variables: Sequence[str]) -> list[str]:
    """Return the credential files and folders that exist."""
    paths = [*_IN_SYSTEM, *_HOST_KEYS]
    for kind, names in (("home", _IN_HOME), ("config", _IN_CONFIG), ("data", _IN_DATA), ("cache", _IN_CACHE)):
        paths += [f"{folder}/{name}" for folder in _folders(env, kind) for name in names]
    if cargo := env.get("CARGO_HOME"):
        paths += [f"{cargo}/credentials", f"{cargo}/credentials.toml"]
    paths += [path for name, path in pointers(env) if not is_passed(name, variables)]
    return [path for path in paths if os.access(path, os.F_OK)]


def pointers(env: Mapping[str, str]) -> Iterator[tuple[str, str]]:
    """Yield the name and path of each variable that says where a credential is kept."""
    for name, value in env.items():
        if name in _POINTERS or (name.endswith(("_FILE", "_PATH")) and re.search(_FILE_POINTER, name)):
            for path in value.split(":"):
                if path.startswith("/") and not path.startswith("/dev/"):
                    yield name, path


def mixed_settings(env: Mapping[str, str], visible: Mapping[str, str]) -> Iterator[tuple[str, str, str]]:
    """Yield each settings file that holds a credential: its path, its cleaned text, and a variable to name a copy."""
    chosen = {name.upper(): value for name, value in env.items()}
    places = {}
    for place, variable in _SETTINGS.items():
        kind, _, name = place.partition("/")
        for number, folder in enumerate(_folders(env, kind)):
            places[f"{folder}/{name}"] = "" if number or variable.upper() in chosen else variable
    places |= {chosen[name.upper()]: name for name in _SETTINGS.values() if name and name.upper() in chosen}
    if not os.path.exists(f"{env.get('HOME')}/.gitconfig") and "GIT_CONFIG_GLOBAL" not in chosen:
        places |= {f"{folder}/git/config": "GIT_CONFIG_GLOBAL" for folder in _folders(env, "config")[:1]}
    if cargo := env.get("CARGO_HOME"):
        places[f"{cargo}/config.toml"] = ""
    for path, variable in places.items():
        text = read_settings(path)
        clean = cleaned(text, visible)
        is_gits = variable == "GIT_CONFIG_GLOBAL" or path.endswith(("/.gitconfig", "/git/config"))
        if is_gits and re.search(r"(?im)gpgsign|forcesign|^\s*\[include", text):
            clean += NO_SIGNING
        if clean != text:
            yield path, clean, variable


def read_settings(path: str) -> str:
    if not (os.access(path, os.R_OK) and os.path.isfile(path)):
        return ""
    with open(path, errors="surrogateescape") as file:
        return file.read()


def cleaned(text: str, visible: Mapping[str, str]) -> str:
    """Return settings without their credentials. A line that takes its own from a `visible` variable stays."""
    if "</" in text:
        text = re.sub(r"(?s)<(password|passphrase|httpHeaders)>(?!\$\{env\.).*?</\1>", "", text)
    lines = []
    for line in text.splitlines(keepends=True):
        if "${" in line and (named := re.search(r"\$\{(\w+)", line)) and named[1] in visible:
            lines.append(line)
            continue
        bare = _without_login(line)
        if not re.search(_SECRET_SETTING, bare) and not holds_token(bare):
            lines.append(bare)
    return "".join(lines)


def _without_login(text: str) -> str:
    return re.sub(_LOGIN_IN_URL, "", text) if "@" in text and "://" in text else text


def _folders(env: Mapping[str, str], kind: str) -> list[str]:
    """Return the folder in use, then the usual ones: moving HOME does not make the real one's files harmless."""
    account = ""
    if sys.platform != "win32":
        with suppress(KeyError):
            account = pwd.getpwuid(os.getuid()).pw_dir
    below = {"home": "", "config": "/.config", "data": "/.local/share", "cache": "/.cache"}[kind]
    homes = [home for home in (env.get("HOME"), account) if home]
    folders = [env.get(f"XDG_{kind.upper()}_HOME"), *(home + below for home in homes)]
    if kind == "config":
        folders += [f"{home}/Library/Application Support" for home in homes]
    return [folder for folder in dict.fromkeys(folders) if folder and os.access(folder, os.F_OK)]
