"""A reviewer signs what the diff shows, so it shows every line, as it is, under its own file and number."""

import html
import re

from gitloop.git.diffs import diff as patch_of
from gitloop.ledger.project import Project
from gitloop.web import diff


def rows(file):
    markup = "".join(block for hunk in file.hunks for block in hunk.blocks)
    found = re.findall(r'<p class="(\w+)"><i>(\d*)</i><i>(\d*)</i><code>(.*?)</code></p>', markup)
    return [(kind, old, new, html.unescape(re.sub("<.*?>", "", code))) for kind, old, new, code in found]


def test_every_line_stands_under_its_own_file_and_number(home):
    repo, kept = home.repo("project"), "".join(f"line {number}\n" for number in range(1, 30))
    base = repo.commit("Begin", {"old name.txt": kept, "gone.sql": "-- a/comment\n", "a b/c b/d.py": 'x = """\n'})
    repo.git("mv", "old name.txt", 'new "name".txt')
    repo.git("rm", "-q", "gone.sql")
    written = {
        'new "name".txt': kept.replace("line 20\n", "twenty\n"),
        "a b/c b/d.py": "if a < b: pass\n\x0c\u2028\rend",
        "posing.diff": "diff --git a/x b/x\n++ b/x\n@@ -1 +1 @@\n",
        "marked 名.py": "\ufeffimport os\n\n",
        "picture.png": b"\0\1",
    }
    commit = repo.commit("Change", written)
    files = {file.path: file for file in diff.files(patch_of(Project(repo.path), base, commit), 1000)}
    assert set(files) == {*written, "gone.sql"}
    assert rows(files['new "name".txt'])[2:6] == [
        ("same", "19", "19", "line 19"),
        ("del", "20", "", "line 20"),
        ("add", "", "20", "twenty"),
        ("same", "21", "21", "line 21"),
    ]
    assert files['new "name".txt'].notes == ["rename from old name.txt"]
    assert rows(files["gone.sql"]) == [("del", "1", "", "-- a/comment")]
    assert [row[3] for row in rows(files["posing.diff"])] == written["posing.diff"].splitlines()
    assert [row[3] for row in rows(files["marked 名.py"])] == ["\ufeffimport os", ""]
    assert files["picture.png"].notes == ["new file", "binary, not shown"]
    python = files["a b/c b/d.py"]
    assert [row[3] for row in rows(python)][1:] == ["if a < b: pass", "\\x0c\u2028\\rend", " No newline at end of file"]
    assert '<b class="k">if</b>' in python.hunks[0].blocks[0], "the removed line's open string does not run on"


def test_lines_past_the_limit_are_counted_and_no_file_is_hidden():
    def added(name, count):
        return f"diff --git a/{name} b/{name}\n@@ -0,0 +1,{count} @@\n" + "+x\n" * count

    first, second = diff.files(added("a", diff.MOST_LINES + 7) + added("b", 3), 0)
    assert (len(rows(first)), first.left_out, second.left_out, second.added) == (diff.MOST_LINES, 7, 3, 3)
