import pytest

from tests.docs import examples


@pytest.mark.parametrize("page", examples.pages())
def test_a_guides_examples_print_what_it_shows(page, home):
    ran = examples.run(page, home)
    assert ran, "the page has no console block"
    for example in ran:
        again = f"python -m tests.docs.examples {page}"
        assert example.matches, f"$ {example.command}\n{example.printed}\nTo put that in the page: {again}"


@pytest.mark.parametrize(
    ("shown", "matches"),
    [
        ("checking 0123abc (1.5 s)\nfix: verified\n", True),
        ("...\nfix: verified\n\n", True),
        ("fix: verified\n", False),
        ("...\nfix: failed\n", False),
        ("", False),
    ],
)
def test_only_ids_times_and_what_is_left_out_may_differ(shown, matches):
    printed = "checking fedc987 (12.0 s)\nfix: verified\n"
    assert examples.Example("git loop verify fix", shown, printed, (0, 0)).matches == matches
