import re

import pytest

from gitloop.base.places import shipped
from gitloop.research.file_content import provenance, unfilled
from gitloop.research.skill_file import KINDS, PROFILES, RESEARCH, TRIGGERS, parse

HASH = "ab" * 32
TABLE = f"| File | SHA-256 | Command |\n|---|---|---|\n| figures/a_1.png | {HASH} | make |\n"


@pytest.mark.parametrize("name", RESEARCH)
def test_each_skill_has_its_templates_and_none_passes_unfilled(name):
    folder = shipped(f"templates/research/{name}")
    text = (folder / "SKILL.md").read_text("utf-8")
    declared = parse(text)
    assert f"\nname: {name}\n" in text and declared.description and TRIGGERS[name]
    templates = {file.name: file.read_text("utf-8") for file in (folder / "templates").iterdir()}
    assert sorted(templates) == sorted(path.rpartition("/")[2] for path in declared.requires)
    for template in templates.values():
        assert "still has [FILL:" in unfilled(template.replace("\n", "\r\n"), template)
        assert "UTF-8" in unfilled(template.encode("utf-16").decode(errors="replace"), template)
        for blank in ("", "TODO", "tbd ...", "x"):
            assert unfilled(re.sub(r"\[FILL:.*?\]", blank, template), template) == "it has nothing of its own"
        assert unfilled(re.sub(r"\[FILL:.*?\]", "measured 42 twice", template), template) is None
        for token in ("x", "done", "# All of it was done, and done very well", re.sub(r"\[FILL:.*?\]", "ok", template)):
            assert unfilled(token, template)


REPORT = "# Report\n\n## Searched\n\n[FILL: the files read]\n\n## Found\n\n[FILL: what]\n"
LONG = "All four chapters of the draft, with captions, tables and both appendices."


@pytest.mark.parametrize(
    ("text", "why"),
    [
        (f"## Searched\n{LONG}\n## Found\nTBD\n", "section 'Found' has nothing"),
        (f"## Searched\n{LONG}\n### 2. FOUND:\nx\n", "section 'Found' has nothing"),
        (f"## Searched\nthe files read\n## Found\n{LONG}\n", "section 'Searched' has nothing"),
        (f"## Searched\n{LONG}\n## Found\n```text\n```\n", "section 'Found' has nothing"),
        (f"## Searched\n{LONG}\n", "no section 'Found'"),
        (f"## Searched\n{LONG}\n## Some other heading of many words\n", "no section 'Found'"),
        ("I looked, and all is well.\n", "no section 'Searched', 'Found', nor 10 words"),
        ("## Searched\nok\n## Found\nok\n", "fewer than 2 words"),
    ],
)
def test_a_section_is_answered_neither_by_a_token_nor_by_deleting_its_heading(text, why):
    assert why in unfilled(text, REPORT)


@pytest.mark.parametrize(
    "text",
    [
        "# 1. SEARCHED\r\npaper.tex\r\n#### 2.1 found ##\r\nNone.\r\n",
        "I. Searched\n---\npaper.tex\n\nII. Found\n---\nN/A\n",
        "- **Searched:** paper.tex\n- __Found__: 0\n",
        "## Searched\n```sh\n# by hand\ngrep exact paper.tex\n```\n## Found\n### First\nNo `[FILL: x]` is left.\n",
        "## Found\n无\n## Searched\nDer ganze Aufsatz\n",
        "## 范围\n检查了论文的全部章节。\n## 结果\n没有发现问题。\n",
        "## Searched\npaper.tex\n## Findings\nOne claim of exactness, now weakened.\n",
        f"{LONG} Nothing says more than was shown.\n",
    ],
)
def test_an_honest_file_passes_however_it_is_laid_out(text):
    assert unfilled(text, REPORT) is None


def test_profiles_and_kinds_have_their_members():
    def initials(table):
        return {name: " ".join(each[:4] for each in members) for name, members in table.items()}

    assert initials(PROFILES) == {
        "research-core": "rese inva dete skil",
        "physics-sim": "rese inva boun dete inde resu skil",
        "manuscript": "rese dete resu manu skil",
        "full-research": "rese inva boun dete inde resu manu skil",
    }
    assert list(initials(KINDS).values()) == ["", "", "inva dete", "dete manu", "inva dete resu"]


@pytest.mark.parametrize(
    "text",
    [
        TABLE,
        "# Title\r\n\r\n" + TABLE.replace("\n", "\r\n") + "| | | |\r\n",
        TABLE.replace("\n", "\n\n"),
        f"**sha256** | Path\n:--|--:\n`sha256:{HASH.upper()}` | `figures\\a_1.png`\n",
        TABLE.replace("figures/a_1.png", "![A](figures/a_1.png)"),
        TABLE.replace("a_1", r"a\_1") + "\n| Run | Seed |\n|-|-|\n| 1 | 2 |\n",
    ],
)
def test_a_provenance_table_reads_the_same_however_it_was_typed(text):
    assert [(row.path, row.sha256) for row in provenance(text)] == [("figures/a_1.png", HASH)]


@pytest.mark.parametrize(
    ("text", "why"),
    [
        ("All figures are current.", "no table"),
        ("None of the hashes were taken.", "no table"),
        (TABLE + "| b.png | abab12 | make |\n", "line 4 needs a file and all 64 digits"),
        (TABLE + "| b.png |\n|---|---|\n", "line 4 needs a file and all 64 digits"),
        (TABLE + f"\nAlso b.png, {HASH}\n", "line 5 has a hash outside a table"),
        (TABLE + f"\n| Picture | Digest |\n|-|-|\n| b.png | {HASH} |\n", "line 7 has a hash outside a table"),
    ],
)
def test_no_claim_of_provenance_goes_unchecked(text, why):
    with pytest.raises(ValueError, match=why):
        provenance(text)


def test_a_task_with_no_figure_says_so():
    assert provenance("# Figures\n\n**None:** this task draws nothing.\n") == []
