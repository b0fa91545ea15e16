import pytest

from gitloop.base.errors import BadInput
from gitloop.base.managed_blocks import find, replace

FILES = ["", "\ufeff", "Mine", "Mine\n\n", "\ufeff# Mine\r\n\r\ntext\r\n", "mixed\nendings\r\n", "```\nnever closed\n"]


@pytest.mark.parametrize("mine", FILES)
def test_the_users_text_stays_byte_for_byte(mine):
    once = replace(mine, "status", "one\ntwo\n")
    assert once.startswith(mine)
    assert ("one\r\ntwo" in once) == mine.startswith("\ufeff#")
    twice = replace(once + "After", "status", "three")
    assert twice == replace(mine, "status", "three") + "After"
    assert find(twice, "status")[:2] == ("three", False)


@pytest.mark.parametrize("ending", ["\r", "\r\n"])
def test_other_line_endings_give_the_same_file_with_those_endings(ending):
    mine = f"# Mine\n\n```md\n{replace('', 'status', 'example')}```\n"
    once = replace(mine.replace("\n", ending), "status", "one\ntwo")
    assert once == replace(mine, "status", "one\ntwo").replace("\n", ending)
    assert find(once, "status")[:2] == ("one\ntwo", False)
    assert (
        replace(once + "After", "status", "three") == replace(mine, "status", "three").replace("\n", ending) + "After"
    )
    with pytest.raises(BadInput, match="line 3 has no partner"):
        find(f"mine{ending * 2}<!-- git-loop:status end -->", "status")


def test_an_edit_shows_and_a_change_of_line_endings_does_not():
    text = replace("Mine\n", "status", "one\ntwo")
    assert find(text.replace("\n", "\r\n"), "status")[:2] == ("one\ntwo", False)
    assert find(text.replace("two", "2"), "status").edited
    assert find(text, "other") is None


def test_markers_in_examples_and_in_content_are_only_text():
    example = f"```md\n{replace('', 'status', 'example')}```\n"
    text = replace(example, "status", "```\n<!-- git-loop:status end -->\nrest")
    text = replace(text, "other", "kept") + "```\ncode\n```\n"
    text = replace(text, "other", "changed")
    assert text.startswith(example) and "kept" not in text
    assert find(text, "status").content.endswith("rest")


@pytest.mark.parametrize(
    ("text", "fault"),
    [
        ("a\n<!-- git-loop:status begin -->\nmine\n", "line 2 has no partner"),
        ("mine\n\n<!-- git-loop:status end -->\n", "line 3 has no partner"),
        (replace("", "status", "one") * 2, "line 6 begins a second block"),
    ],
)
def test_damaged_markers_are_refused_and_not_guessed_at(text, fault):
    with pytest.raises(BadInput, match=fault):
        replace(text, "status", "new")
