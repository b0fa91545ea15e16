"""Shell text inside other languages: make, just, Python and JavaScript."""

import re
from collections.abc import Iterator

_LITERAL = r"""(?:"[^"\n]*"|'[^'\n]*'|`[^`\n]*`)"""


def quoted_commands(source: str) -> Iterator[str]:
    """Yield each string, or list of strings, of a Python or JavaScript program, as a line that it might run."""
    source = re.sub(r"sys\.executable|process\.execPath", '"python"', source)
    for run in re.finditer(rf"{_LITERAL}(?:[\s,\[]+{_LITERAL})*", source):
        strings = [string[1:-1] for string in re.findall(_LITERAL, run[0])]
        yield from {" ".join(strings), *strings}


def local_imports(source: str) -> Iterator[str]:
    """Yield the files beside a Python or JavaScript program that it might import."""
    for module in re.findall(r"(?m)^\s*(?:from|import)\s+\.?(\w+)", source):
        yield f"{module}.py"
    for module in re.findall(r"""(?:require\(|import\(?|from)\s*["']\./([^"'\n]+)""", source):
        yield from (module + ending for ending in ("", ".js", ".ts"))


def recipes(text: str, targets: list[str]) -> str:
    """Return what make or just runs for these targets and all that they depend on, as a shell script."""
    text = re.sub(r"\\\r?\n", " ", text)
    variables = {"MAKE": "make", "CURDIR": "."}
    for name, value in re.findall(r"(?m)^(?:export +)?(\w+) *[:?+]*= *(.*)", text):
        variables[name] = f"{variables.get(name, '')} {value.strip()}".strip()
    # A few passes, since values name other variables.
    for _ in range(3):
        text = re.sub(r"(?:\$[({]|\{\{ *)(\w+)(?: *\}\}|[)}])", lambda v: variables.get(v[1], f"${v[1]}")[:1024], text)
    rules = re.findall(r"(?m)^@?([^\s#:=][^\n#:=]*)::?(?![:=])(.*)((?:\n(?:[ \t#].*|(?:if|else|endif).*|\r?$))*)", text)
    first = [names.split()[0] for names, _, _ in rules if not names.startswith(".")][:1]
    wanted = list(targets or re.findall(r"\.DEFAULT_GOAL\W+(\S+)", text) or first)
    lines = []
    for target in wanted:
        for names, rest, body in rules:
            if any(re.fullmatch(re.escape(name).replace("%", ".*"), target) for name in names.split()):
                needs, _, inline = rest.partition(";")
                wanted += [need for need in needs.split() if need not in wanted]
                lines += [inline, body.replace("$<", next(iter(needs.split()), "")).replace("$^", needs)]
    return re.sub(r"(?m)^\s*[@+-]+", "", "\n".join(lines)).replace("$$", "$")
