"""Doing what an error's hint says, word for word."""

import re
import shlex


def command(done):
    """The command that ends the last hint."""
    hint = re.findall(r"(?m)^hint: (.*)", done.stderr)[-1]
    return re.split(r": (?=git |mv |xargs )", hint)[-1]


def follow(repo, done, **how):
    line = re.sub(r"\b(MESSAGE|REASON|GOAL)\b", lambda word: shlex.quote(f"My {word[0].lower()}"), command(done))
    return repo.run("sh", "-c", line, **how)
