"""Write ``docs/api.md`` from the docstrings of the public names. Run it as ``python docs/make_api.py``.

It parses the source instead of importing it, so it is quick and gives the same page on every version of Python.
"""

import ast
import copy
import re
from collections.abc import Iterator
from functools import cache
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
PAGE = ROOT / "docs" / "api.md"
PACKAGE = "haystack_fbc"

Function = ast.FunctionDef | ast.AsyncFunctionDef

_OPENING = """\
# API reference

This page is made from the docstrings. After changing one, run `python docs/make_api.py`.

Import each name from `haystack_fbc`. `haystack_fbc.__version__` is the installed version.
[For an engineer](engineers.md) has examples, and the [glossary](glossary.md) explains our words."""


@cache
def _parse(module: str) -> ast.Module:
    path = ROOT.joinpath(*module.split("."))
    return ast.parse((path / "__init__.py" if path.is_dir() else path.with_suffix(".py")).read_text("utf-8"))


def _find(module: str, name: str) -> tuple[str, ast.AST] | None:
    """Follow our own imports to the module and statement that define a name. Other packages' names give ``None``."""
    for node in _parse(module).body:
        if isinstance(node, ast.ClassDef | Function) and node.name == name:
            return module, node
        if isinstance(node, ast.Assign) and ast.unparse(node.targets[0]) == name:
            return module, node.value
    for node in ast.walk(_parse(module)):
        is_ours = isinstance(node, ast.ImportFrom) and (node.module or "").startswith(f"{PACKAGE}.")
        if is_ours and name in [alias.name for alias in node.names]:
            return _find(node.module, name)
    return None


class _SpellOut(ast.NodeTransformer):
    """Replaces our type aliases and constants with their values, since a reader cannot look them up."""

    def __init__(self, module: str) -> None:
        self._module = module

    def visit_Name(self, node: ast.Name) -> ast.AST:
        found = _find(self._module, node.id)
        return found[1] if found and isinstance(found[1], ast.expr) else node


def _code(module: str, node: ast.expr | None) -> str:
    return ast.unparse(_SpellOut(module).visit(copy.deepcopy(node))) if node else ""


def _methods(module: str, node: ast.ClassDef) -> dict[str, tuple[str, Function]]:
    """Return the constructor and the public methods by name, with those that the class inherits from ours."""
    methods: dict[str, tuple[str, Function]] = {}
    for base in node.bases:
        if found := _find(module, ast.unparse(base)):
            methods |= _methods(*found)
    for each in node.body:
        if isinstance(each, Function) and (each.name == "__init__" or not each.name.startswith("_")):
            methods[each.name] = module, each
    return methods


def read_docstring(node: ast.ClassDef | Function) -> tuple[str, dict[str, str]]:
    """Return a docstring's text as Markdown, and the meaning of each argument."""
    if not (docstring := ast.get_docstring(node)):
        raise ValueError(f"{node.name} is public, and needs a docstring.")
    markdown = re.sub(r"(?<!`)``(?!`)", "`", docstring)
    # The tests run every block that is marked "python", and these examples are only fragments.
    text, *fields = re.split(r"^:param (\w+):", markdown.replace("```python", "```py"), flags=re.MULTILINE)
    return text.strip(), dict(zip(fields[::2], (" ".join(each.split()) for each in fields[1::2]), strict=True))


def describe(module: str, function: Function) -> Iterator[str]:
    """Yield a function's text and the table of its arguments. Raise if the docstring lists other arguments."""
    text, meanings = read_docstring(function)
    given = function.args
    defaults = [None] * (len(given.args) - len(given.defaults)) + given.defaults + given.kw_defaults
    arguments = [
        (argument, default)
        for argument, default in zip(given.args + given.kwonlyargs, defaults, strict=True)
        if argument.arg not in ("self", "cls")
    ]
    if (names := [argument.arg for argument, _ in arguments]) != list(meanings):
        raise ValueError(f"{function.name} in {module} takes {names}, but its docstring lists {list(meanings)}.")
    yield text
    if given.kwonlyargs:
        yield f"Pass `{given.kwonlyargs[0].arg}` and the arguments after it by name."
    rows = ["| Argument | Type | Default | Meaning |", "|---|---|---|---|"]
    for argument, default in arguments:
        shown = f"`{_code(module, default)}`" if default else "Required"
        cells = f"`{argument.arg}`", f"`{_code(module, argument.annotation)}`", shown, meanings[argument.arg]
        rows.append("| " + " | ".join(cell.replace("|", r"\|") for cell in cells) + " |")
    if arguments:
        yield "\n".join(rows)


def make_page() -> str:
    names = ast.literal_eval(_find(PACKAGE, "__all__")[1])
    blocks = [_OPENING, ", ".join(f"[`{name}`](#{name.lower()})" for name in names)]
    first_owner: dict[Function, str] = {}
    for name in names:
        module, node = _find(PACKAGE, name)
        blocks += [f"## {name}", f"Defined in `{module}`."]
        if isinstance(node, Function):
            blocks += describe(module, node)
            continue
        blocks.append(read_docstring(node)[0])
        for method, (home, function) in _methods(module, node).items():
            blocks.append(f"### `{name}()`" if method == "__init__" else f"### `{name}.{method}()`")
            if (owner := first_owner.setdefault(function, name)) == name:
                blocks += describe(home, function)
            else:
                blocks.append(f"This is the same as in [`{owner}`](#{owner.lower()}).")
    return "\n\n".join(blocks) + "\n"


if __name__ == "__main__":
    PAGE.write_text(make_page(), "utf-8", newline="\n")
