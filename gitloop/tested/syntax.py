"""Source code as a parser sees it: which words of each line do something, and where its functions are."""

import ast
import re
import warnings
from collections import defaultdict
from collections.abc import Iterator
from functools import cache
from importlib import import_module
from posixpath import splitext
from typing import TYPE_CHECKING, NamedTuple

from gitloop.checks.inline_tests import TEST_ATTRIBUTE

if TYPE_CHECKING:
    from tree_sitter import Node, Parser

_GRAMMARS = {
    ".py": "python",
    **dict.fromkeys((".js", ".jsx", ".mjs", ".cjs"), "javascript"),
    **dict.fromkeys((".ts", ".mts", ".cts"), "typescript"),
    ".tsx": "tsx",
    ".go": "go",
    ".rs": "rust",
}
# These are read line by line, with no parser.
_PLAIN = (
    *(".c", ".h", ".cc", ".cpp", ".hpp", ".m", ".java", ".kt", ".scala", ".cs", ".fs", ".swift", ".dart", ".zig"),
    *(".rb", ".php", ".ex", ".exs", ".erl", ".lua", ".pl", ".sh", ".pyx", ".vue", ".svelte"),
)
_PLAIN_COMMENT = rb"//|/\*|\*( |/|$)|#( |$)|-- |import |using "
_IMPORTS = (
    "import_statement",
    "import_from_statement",
    "future_import_statement",
    "import_declaration",
    "use_declaration",
)
# No test can notice these: they are gone before the program runs.
_IDLE = (
    *("comment", "line_comment", "block_comment", "package_clause", "pass_statement"),
    *(
        "type_annotation",
        "interface_declaration",
        "type_alias_declaration",
        "function_signature",
        "ambient_declaration",
    ),
)
_FUNCTIONS = (
    *("function_definition", "function_declaration", "generator_function_declaration", "method_definition"),
    *("method_declaration", "function_item"),
)


class Function(NamedTuple):
    name: bytes
    # Counted from 0, as a slice of the file's lines.
    start: int
    end: int
    # Where in the file to put what, so that it returns at once.
    offset: int
    early_return: bytes


class Source(NamedTuple):
    lines: list[bytes]
    # For each line, without comments, docstrings, types, imports and tests.
    words: dict[int, list[bytes]]
    imports: set[int]
    functions: list[Function]

    def code(self, rows: range | list[int]) -> list[bytes]:
        return [word for row in rows for word in self.words.get(row, ())]


def is_code(path: str) -> bool:
    return splitext(path)[1] in (*_GRAMMARS, *_PLAIN) and not path.endswith((".d.ts", ".min.js"))


def parses(path: str, content: bytes) -> bool:
    grammar = _GRAMMARS.get(splitext(path)[1])
    if grammar == "python" and not _is_well_indented(content):
        return False
    return grammar is None or not _parser(grammar).parse(content).root_node.has_error


def _is_well_indented(text: bytes) -> bool:
    """Return False for a fault of indentation, which the parser lets pass."""
    try:
        with warnings.catch_warnings(action="ignore"):
            ast.parse(text)
    except (SyntaxError, ValueError, RecursionError) as error:
        return not isinstance(error, IndentationError)
    return True


def read(path: str, content: bytes) -> Source:
    source = Source(re.findall(rb"[^\n]*\n|[^\n]+", content), defaultdict(list), set(), [])
    grammar = _GRAMMARS.get(splitext(path)[1])
    if grammar is None:
        for row, line in enumerate(source.lines):
            if not re.match(_PLAIN_COMMENT, line.strip()):
                source.words[row] = line.split()
        return source
    todo = [_parser(grammar).parse(content).root_node]
    while todo:
        node = todo.pop()
        row, text = node.start_point[0], content[node.start_byte : node.end_byte]
        if node.type in _IMPORTS or (
            node.type == "lexical_declaration" and re.fullmatch(rb"(?s)[^=]*= *require\([^()]*\);?", text)
        ):
            source.imports.update(range(row, node.end_point[0] + 1))
            continue
        if function := _function(node, grammar):
            source.functions.append(function)
        if grammar == "python" and node.parent and node.parent.type in ("block", "module"):
            source.words[row].append(b" " * node.start_point[1] + b"|")
        if node.child_count and node.type != "string_content":
            todo += reversed(list(_working_parts(node, grammar)))
        else:
            for number, part in enumerate(text.split(b"\n")):
                source.words[row + number] += [part.rstrip(b"\r").replace(b"'", b'"')] if part.strip(b"\r") else []
    return source


@cache
def _parser(grammar: str) -> "Parser":
    from tree_sitter import Language, Parser

    if grammar in ("typescript", "tsx"):
        return Parser(Language(getattr(import_module("tree_sitter_typescript"), f"language_{grammar}")()))
    return Parser(Language(import_module(f"tree_sitter_{grammar}").language()))


def _working_parts(node: "Node", grammar: str) -> Iterator["Node"]:
    is_test = False
    for child in node.children:
        if child.type == "attribute_item" and re.match(TEST_ATTRIBUTE, child.text or b""):
            is_test = True
        elif is_test:
            is_test = child.type == "attribute_item" or child.type in _IDLE
        elif child.type not in _IDLE and not (grammar == "python" and _is_idle_python(node, child)):
            yield child


def _is_idle_python(parent: "Node", node: "Node") -> bool:
    """Return True for a docstring, a function's type hint, and what only a type checker reads."""
    if node.type == "expression_statement":
        return node.children[0].type in ("string", "ellipsis")
    if node.type in ("if_statement", "decorated_definition"):
        return bool(re.match(rb"if (\w+\.)?TYPE_CHECKING:|@(\w+\.)?overload\b", node.text or b""))
    is_in_signature = parent.type in ("typed_parameter", "typed_default_parameter", "function_definition")
    return is_in_signature and node.type in ("type", ":", "->")


def _function(node: "Node", grammar: str) -> Function | None:
    """Return the named function that `node` declares, if it is one with a body in which it can return."""
    name, own = node.child_by_field_name("name"), node
    if node.type == "variable_declarator":
        value = node.child_by_field_name("value")
        if value is None or value.type not in ("arrow_function", "function_expression"):
            return None
        own = value
    elif node.type not in _FUNCTIONS:
        return None
    body = own.child_by_field_name("body")
    if name is None or body is None:
        return None
    whole = node.parent if node.parent and node.parent.type == "decorated_definition" else node
    offset, early_return = _early_return(own, body, grammar)
    receiver = node.child_by_field_name("receiver")
    return Function(_qualified(node, receiver, name), whole.start_point[0], node.end_point[0] + 1, offset, early_return)


def _qualified(node: "Node", receiver: "Node | None", name: "Node") -> bytes:
    names = [receiver, name]
    outer = node.parent
    while outer:
        if outer.type.startswith(("class", "impl")):
            names.append(outer.child_by_field_name("name") or outer.child_by_field_name("type"))
        outer = outer.parent
    return b" ".join(each.text or b"" for each in names if each)


def _early_return(function: "Node", body: "Node", grammar: str) -> tuple[int, bytes]:
    """The rest of the body stays, or a compiler would refuse the imports that only it uses."""
    if grammar == "python":
        is_inline = body.start_point[0] == (body.prev_sibling or function).end_point[0]
        indent = (function.text or b"")[: body.start_byte - function.start_byte].rpartition(b"\n")[2]
        return body.start_byte, b"return; " if is_inline else b"return\n" + indent
    if grammar == "go":
        return body.start_byte + 1, b" if true { return " + b", ".join(_zero_values(function)) + b" };"
    if grammar == "rust":
        return body.start_byte + 1, b" if true { return Default::default(); }"
    nothing = b"undefined" if grammar == "javascript" else b"undefined as any"
    if body.type != "statement_block":
        return body.start_byte, b"Date ? " + nothing + b" : "
    return body.start_byte + 1, b" if (Date.name) return " + nothing + b";"


def _zero_values(function: "Node") -> list[bytes]:
    result = function.child_by_field_name("result")
    if result is None:
        return []
    types: list[Node | None] = [result]
    if result.type == "parameter_list":
        if any(each.child_by_field_name("name") for each in result.named_children):
            return []
        types = [each.child_by_field_name("type") for each in result.named_children]
    return [b"*new(%s)" % each.text for each in types if each and each.text]
