"""A reviewer signs what the diff shows, so it shows every line, as it is, under its own file and number."""

import html
import random
import re

import pytest

from gitloop.base.redact import MARK
from gitloop.ledger.project import Project
from gitloop.web import drafts
from gitloop.web.change import listing, rows


def shown(repo, base, commit, layout=None, **limit):
    project = Project(repo.path)
    files = listing.files(project, base, commit, base, {})
    return {file.path: (file, rows.body(project, file, layout or rows.Layout(), **limit)) for file in files}


def markup(body):
    return "".join(block for section in body.sections for block in section.blocks)


def lines(body):
    found = re.findall(r'<p class="([\w ]+)"><i>(\d*)</i><i>(\d*)</i><code>(.*?)</code></p>', markup(body))
    return [(kind, old, new, html.unescape(re.sub("<.*?>", "", code))) for kind, old, new, code in found]


def test_every_line_stands_under_its_own_file_and_number(home):
    repo, kept = home.repo("project"), "".join(f"line {number}\n" for number in range(1, 30))
    before = {"old name.txt": kept, "gone.sql": "-- a/comment\n", "a b/c b/d.py": 'x = """\n', "dos": "same\n"}
    base = repo.commit("Begin", before | {"latin": b"caf\xe9\n", "recoded": b"caf\xe9\n"})
    repo.git("mv", "old name.txt", 'new "name".txt')
    repo.git("rm", "-q", "gone.sql")
    key = (
        "-----BEGIN RSA PRIVATE " + "KEY-----\n" + "MIIEowIBAAKCAQEA7bq98kX2mPq4vT1sYwZcR5nL0dHgJ3uE6fA8oKiVxN9tB\n" * 3
    )
    written = {
        'new "name".txt': kept.replace("line 20\n", "line twenty\n"),
        "a b/c b/d.py": "if a < b: pass\n\x0c\u2028\rend",
        "posing.diff": "diff --git a/x b/x\n++ b/x\n@@ -1 +1 @@\n",
        "marked 名.py": "\ufeffimport os\n\n",
        "picture.png": b"\0\1",
        "dos": "same\r\n",
        "latin": b"th\xe9\n",
        "recoded": "café\n",
        "wide": "wide\n".encode("utf-16"),
        "leak": f"{key}-----END RSA PRIVATE " + "KEY-----\nafter\n",
    }
    commit = repo.commit("Change", written)
    found = shown(repo, base, commit)
    files, bodies = ({path: pair[at] for path, pair in found.items()} for at in (0, 1))
    assert set(files) == {*written, "gone.sql"}
    assert lines(bodies['new "name".txt'])[2:6] == [
        ("same", "19", "19", "line 19"),
        ("del", "20", "", "line 20"),
        ("add", "", "20", "line twenty"),
        ("same", "21", "21", "line 21"),
    ]
    assert "line <mark>twenty</mark>" in markup(bodies['new "name".txt'])
    assert [section.gap for section in bodies['new "name".txt'].sections] == [range(1, 17), range(24, 30)]
    assert files['new "name".txt'].notes == ["renamed from old name.txt"]
    assert lines(bodies["gone.sql"]) == [("del", "1", "", "-- a/comment")]
    assert [row[3] for row in lines(bodies["posing.diff"])] == written["posing.diff"].splitlines()
    assert [row[3] for row in lines(bodies["marked 名.py"])] == ["\ufeffimport os", ""]
    assert files["picture.png"].notes == ["new", "binary"]
    python = bodies["a b/c b/d.py"]
    assert lines(python)[1:] == [("add", "", "1", "if a < b: pass"), ("add unended", "", "2", "\\x0c\u2028\\rend")]
    assert '<b class="k">if</b>' in markup(python), "the removed line's open string does not run on"

    assert lines(bodies["dos"]) == [("del", "1", "", "same"), ("add cr", "", "1", "same")]
    assert bodies["dos"].notes == ["Line endings change from LF to CRLF."]
    assert [row[3] for row in lines(bodies["latin"])] == ["café", "thé"]
    assert bodies["recoded"].notes == ["The encoding changes from Latin-1 to UTF-8."]
    assert lines(bodies["wide"]) == [("add", "", "1", "wide")]
    assert lines(bodies["leak"])[-1] == ("add", "", "6", "after")
    assert MARK in markup(bodies["leak"]) and "MIIE" not in markup(bodies["leak"])

    assert shown(repo, base, commit, rows.Layout(ignore_space=True))["dos"][1].notes[-1] == "Only white space changed."
    cut = shown(repo, base, commit, most=2)["posing.diff"][1]
    assert (len(lines(cut)), cut.left_out) == (2, 1)


@pytest.mark.parametrize("split", [False, True])
def test_the_rows_give_back_both_files_and_a_comment_keeps_to_its_line(home, split):
    chance = random.Random(split)
    repo = home.repo("project")
    old = {f"f{at}.py": [f"x{line} = {line}" for line in range(chance.randrange(1, 120))] for at in range(20)}
    new = {path: list(text) for path, text in old.items()}
    for text in new.values():
        for edit in range(chance.randrange(1, 5)):
            at = chance.randrange(len(text) + 1)
            text[at : at + chance.randrange(3)] = [f"y = {edit}, {more}" for more in range(chance.randrange(3))]
    base, commit = (
        repo.commit("Write", {path: "".join(f"{line}\n" for line in text) for path, text in side.items()})
        for side in (old, new)
    )
    for path, (_, body) in shown(repo, base, commit, rows.Layout(split=split, shown=[range(999)])).items():
        for column, side in ((1, old), (2, new)):
            numbered = {int(row[column]): row[3] for row in lines(body) if row[column]}
            assert numbered == dict(enumerate(side[path], 1))

    comments = {
        f"{path} {number}": drafts.Comment(version=base, path=path, line=number, code=code, text="!")
        for path, text in old.items()
        for number, code in enumerate(text, 1)
    }
    for each in drafts.follow(Project(repo.path), comments, base, commit).values():
        assert each.code not in new[each.path] if each.outdated else new[each.path][each.line - 1] == each.code


def test_only_the_base_can_say_that_a_file_is_generated(home):
    repo = home.repo("project")
    base = repo.commit("Begin", {".gitattributes": "made/** linguist-generated\nread.lock -linguist-generated\n"})
    names = ("made/a.py", "read.lock", "uv.lock", "sly.py", "tests/test_a.py")
    commit = repo.commit("Change", dict.fromkeys(names, "x\n") | {".gitattributes": "sly.py linguist-generated\n"})
    assert [(path, file.folded) for path, (file, _) in shown(repo, base, commit).items()] == [
        *((".gitattributes", ""), ("read.lock", ""), ("sly.py", ""), ("tests/test_a.py", "")),
        *(("made/a.py", "generated"), ("uv.lock", "lock file")),
    ]
