import json
from typing import Literal

import pytest

from gitloop.base.errors import BadInput
from gitloop.parsing.documents import SIZE_LIMIT, Form, load


class Step(Form):
    id: str
    risk: Literal["LOW", "HIGH"] = "HIGH"
    depends_on: tuple[str, ...] = ()
    required: bool = True


class Steps(Form):
    steps: tuple[Step, ...]


DATA = {"steps": [{"id": "1.10", "risk": "LOW", "depends_on": ["🙂"], "required": False}]}
YAML = "steps:\n  - id: 1.10\n    risk: low\n    depends_on: [🙂]\n    required: false\n"
BOMB = "a0: &a0 [x, x]\n" + "".join(f"a{n}: &a{n} [*a{n - 1}, *a{n - 1}, *a{n - 1}]\n" for n in range(1, 25))


@pytest.mark.parametrize(
    "text",
    [
        YAML,
        "\ufeff" + YAML.replace("\n", "\r\n"),
        f"---\n{YAML}---\n",
        json.dumps(DATA, indent="\t"),
        json.dumps(DATA, separators=(",", ":")).replace('"1.10"', "1.10"),
        f"Here is the plan:\n\n```JSON\n{json.dumps(DATA)}\n```\nRun:\n```sh\nmake\n```\n",
        "Steps:\n- {<<: {risk: Low}, ID: 1.10, dependsOn: 🙂, required: no}\n-\n",
    ],
)
def test_a_file_as_it_is_really_saved_reads_as_a_clean_one(text):
    document = load(Steps, text, "plan")
    assert (document.value.model_dump(mode="json"), document.unknown) == (DATA, ())


def test_unknown_fields_are_kept_and_reported():
    document = load(Steps, f"Intro\n```yaml\n{YAML}    owner: me\n```\n", "plan.md")
    assert document.unknown == ("plan.md:8: steps[0].owner",)
    assert document.value.steps[0].model_extra == {"owner": "me"}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (YAML.replace("low", "mild"), "p:3: steps[0].risk: expected 'LOW' or 'HIGH', not 'mild'"),
        ("steps:\n  - risk: low\n", "p:2: steps[0].id: this field is required"),
        (YAML + "    risk: high\n", "p:6: risk is given twice"),
        ("steps:\n  - id: a\n    depends_on: [!b ]\n", "p:3: !b is read as a YAML tag"),
        ("steps: &a [*a]", "p:1: *a names no anchor"),
        ('{"steps": [\n{"id": "a"', "p:2: it is not valid JSON or YAML"),
        ("a\n\x00", "p:2: it is not valid JSON or YAML"),
        ("# nothing\n", "p:1: it is empty"),
        ("just words", "p:1: expected a mapping"),
        (f"{YAML}---\n{YAML}", "p:7: a second document"),
        ("```json\n{}\n```\n```json\n{}\n```", "fenced blocks on lines 1, 4"),
        ("[" * 100_000, "nested more than 32 deep"),
        ("a: &a " + "[" * 20 + "]" * 20 + "\nb: " + "[" * 20 + "*a" + "]" * 20, "nested more than 32 deep"),
        (BOMB, "counting what aliases repeat"),
        ("x" * (SIZE_LIMIT + 1), "longer than 1,048,576 characters"),
    ],
    ids=lambda value: value[:20],
)
def test_anything_else_names_the_file_the_line_and_what_was_expected(text, message):
    with pytest.raises(BadInput) as caught:
        load(Steps, text, "p")
    assert message in caught.value.message
