import re
from pathlib import Path

import gitloop


def test_no_pattern_repeats_a_group_possessively():
    """Python 3.11.2, which Debian 12 has, matches those wrongly. Use an atomic group instead."""
    sources = Path(gitloop.__file__).parent.rglob("*.py")
    assert [path.name for path in sources if re.search(r"(?<!\\)\)[*+?]\+", path.read_text("utf-8"))] == []
