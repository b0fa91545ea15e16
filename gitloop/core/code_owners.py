"""Who owns a change, by a CODEOWNERS file. For each path, the last line that matches it decides."""

import re
from collections.abc import Callable, Iterable, Iterator

from gitloop.core.paths import matcher
from gitloop.core.policy import Policy

# The first of these that exists is the one that counts.
PLACES = (".github/CODEOWNERS", "CODEOWNERS", "docs/CODEOWNERS", ".gitea/CODEOWNERS", ".gitlab/CODEOWNERS")

# Addresses, @accounts and @teams, any one of whom may accept.
Group = tuple[str, ...]


def groups(read: Callable[[str], bytes | None], paths: Iterable[str]) -> tuple[Group, ...]:
    """Return each group that owns one of `paths`. `read` gives a file of the base."""
    content = next((found for found in map(read, PLACES) if found is not None), None)
    if content is None:
        return ()
    rules = list(_rules(content.decode("utf-8-sig", "replace")))[::-1]
    found = {next((owners for matches, owners in rules if matches(path)), ()) for path in paths}
    return tuple(sorted(found - {()}))


def _rules(text: str) -> Iterator[tuple[Callable[[str], bool], Group]]:
    for line in text.splitlines():
        words = re.findall(r"(?:\\.|\S)+", re.sub(r"(?<!\S)#.*", "", line))
        if words:
            try:
                yield _matcher(words[0]), tuple(word.lower() for word in words[1:])
            except ValueError:
                continue  # A forge skips such a line too.


def _matcher(pattern: str) -> Callable[[str], bool]:
    """Match as gitignore does, except that `docs/*` does not reach into the folders of docs."""
    matches = matcher([pattern])
    if not pattern.endswith("/*") or pattern.endswith("**/*"):
        return matches
    return lambda path: matches(path) and not matches(path.rpartition("/")[0])


def people(group: Group, policy: Policy) -> set[str]:
    """Return the people whom a group names, in lower case. An account or team that policy lacks names nobody."""
    teams = {name.lower(): members for name, members in policy.teams.items()}
    found: list[str] = []
    for owner in group:
        name = owner.removeprefix("@")
        if name == owner:
            found.append(owner)
        elif person := policy.person_of(name):
            found.append(person)
        else:
            found += teams.get(name, ())
    return {person.lower() for person in found}
