from hypothesis import given, settings
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from gitloop.base.markdown import Code, fenced, inline, table

PARSER = MarkdownIt("commonmark").enable(["table", "strikethrough"])
PIECES = [*"\\`*_[]()<>|&~#+-=!$ \na1.", "```", "&amp;", "<b>", "123. ", "---", "__"]
texts = st.lists(st.sampled_from(PIECES), min_size=1).map("".join).filter(str.strip)


def spans(markdown):
    return [
        [(each.type, each.content) for each in token.children] for token in PARSER.parse(markdown) if token.children
    ]


@settings(derandomize=True, deadline=None, database=None, max_examples=300)
@given(texts)
def test_any_words_read_back_as_themselves(text):
    line = " ".join(text.split())
    assert spans(inline(text)) == [[("text", line)]]
    assert spans(table(("A", "B"), [(text, Code(line))]))[2:] == [[("text", line)], [("code_inline", line)]]
    assert [(token.type, token.content) for token in PARSER.parse(fenced(text))] == [("fence", text.rstrip() + "\n")]
