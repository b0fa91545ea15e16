"""Which values are secret: those of variables, and those in a settings file of any shape."""

import re
from collections.abc import Iterator

_SECRET_NAME = (
    r"(?:TOKEN|SECRET|PASSWORD|PASSWD|PASSPHRASE|CREDENTIAL|APIKEY)S?(?:_|$)"
    r"|(?:API|ACCESS|PRIVATE|SIGNING|ENCRYPTION|MASTER|LICENSE|AUTH|SESSION|APP|DEPLOY|SSH|ADMIN)_KEY"
    r"|(?:^|_)(?:PASS|PAT|AUTH|JWT|DSN|COOKIE)$|_PWD$|CONNECTION_STRING|WEBHOOK_URL|AUTH_CONFIG|^(?:OP|BW)_SESSION"
)
# Settings about a secret, and keys that are meant to be seen.
_PLAIN_NAME = (
    r"PUBLIC|PUBLISHABLE|^GIT_CONFIG_KEY|^GPG_KEY$|(?:MAX|MIN|NUM)_\w*TOKENS"
    r"|(?:CACHE|SORT|PRIMARY|PARTITION|PROJECT|ISSUE|SPACE|OBJECT)_KEY$"
    r"|_(?:FILE|PATH|DIR|NAME|TYPE|LIMIT|BUDGET|TTL|LENGTH|HEADER|ENDPOINT|PROVIDER|BACKEND|STORE|HELPER|ARN|URI)$"
    r"|_(?:HASHER|ALGORITHM|ALG|SCHEME|MODE|METHOD|POLICY|FIELD|PREFIX|EXPIRY|LIFETIME|TIMEOUT|ISSUER|AUDIENCE)S?$"
)
# What a file of secrets holds beside them.
_ADDRESS_NAME = r"(?:^|_)(?:ID|HOST|HOSTNAME|SERVER|URL|REGION|USER|USERNAME|NAME|EMAIL|DATABASE|BUCKET|VERSION|TYPE)$"
# Plain words with something between them, such as billing-service.
_WORDS = r"[A-Za-z][a-z]{0,14}(?:[-_.:/ ][A-Za-z][a-z]{0,14})*"
# What looks random: long, or of both cases with digits among the letters.
_OPAQUE = r"(?=.*\d)(?=.*[A-Za-z])[A-Za-z0-9+/]{20,}={0,2}|(?=.*[a-z])(?=.*[A-Z])(?=.*\d[A-Za-z])[^\s/:.,]{12,}"
_QUOTED = r""""(?P<double>(?>(?:\\.|[^"\\])*))"|'(?P<single>[^']*+)'"""
# A name and its value, as .env, YAML, JSON, TOML, INI, PHP and most other settings files write them.
_SETTING = rf"""(?<![\w.-])(?P<name>[\w.-]++)["']?[ \t]*+(?:=>|=|:)[ \t]*+(?:{_QUOTED}|(?P<bare>[^\s{{\[][^\r\n]*+))"""


def is_secret(name: str, value: str) -> bool:
    """Return True if a setting of this name usually holds a credential. Many a KEY only names something."""
    name = _normal(name)
    if re.search(_PLAIN_NAME, name):
        return False
    return bool(re.search(_SECRET_NAME, name) or (name.endswith("_KEY") and not re.fullmatch(_WORDS, value)))


def url_passwords(value: str) -> list[str]:
    return re.findall(r"://[^\s:/@]*+:([^\s/@]++)@", value) if "@" in value else []


def named_secrets(text: str) -> Iterator[str]:
    """Yield the values in a settings file whose names say that they are secret."""
    yield from (value for name, value in _settings(text) if is_secret(name, value))
    yield from url_passwords(text)


def in_sensitive_file(file_name: str, text: str) -> Iterator[str]:
    """Yield the values that may be secret. Hosts, modes and the like also occur in honest code."""
    yield from named_secrets(text)
    if "-----BEGIN " in text and "PRIVATE KEY" not in text and not any(_settings(text)):
        return  # Certificates are public.
    if ".tfstate" in file_name:
        return  # It is full of ids that only look like secrets.
    is_environment = "env" in file_name or file_name == ".dev.vars"
    for name, value in _settings(text):
        name = _normal(name)
        is_loose = not is_environment and not re.search(_ADDRESS_NAME, name) and _could_be_password(value)
        if (is_loose or re.fullmatch(_OPAQUE, value)) and not re.search(_PLAIN_NAME, name):
            yield value
    if not is_environment:
        yield from re.findall(r"(?i)\bpassword[ \t]++([^\s=:]\S*+)", text)  # .netrc
        yield from re.findall(r"(?m)^(?:[^\s:]*+:){4}(\S++)\r?$", text)  # .pgpass
        # A token by itself, an item of a list, or a line of a block.
        alone = re.findall(r"""(?m)^[ \t]*+(?:- )?["']?([^\s"':#\[]++)["']?,?[ \t]*+\r?$""", text)
        yield from filter(_could_be_password, alone)


def _could_be_password(value: str) -> bool:
    return not re.fullmatch(_WORDS, value) and not re.search(r"\s|://", value)


def _normal(name: str) -> str:
    """Return a setting's name in one spelling: dbPassword, db-password and db.password are all DB_PASSWORD."""
    return re.sub(r"[.-]|(?<=[a-z])(?=[A-Z])", "_", name).upper()


def _settings(text: str) -> Iterator[tuple[str, str]]:
    for found in re.finditer(_SETTING, text):
        name, double, single, bare = found.groups("")
        yield name, double or single or re.split(r"\s#", bare)[0].strip()
        if "\\" in double:
            yield name, re.sub(r"\\(.)", lambda escape: "\n" if escape[1] == "n" else escape[1], double)
        # An unquoted value runs to the end of its line, and in `{a: 1, b: 2}` holds further settings.
        yield from re.findall(r""", *+["']?([\w.-]++)["']? *+[:=] *+["']?([^\s,"'}]++)""", bare)
        if first := re.match(r"([^\s,}]++)(?:, |\s*+})|([^\s,]++),[\"']", bare):
            yield name, first[1] or first[2]
