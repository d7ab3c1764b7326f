"""The modules of their own that a user's Python file imports, found without running it."""

import ast
from collections.abc import Iterator
from pathlib import Path


def _candidates(file: Path, top: Path) -> Iterator[Path]:
    try:
        tree = ast.parse(file.read_bytes())
    except SyntaxError:
        return  # It is reported, with its line, when the file is run.
    for node in ast.walk(tree):
        if not isinstance(node, ast.Import | ast.ImportFrom):
            continue
        module, level = getattr(node, "module", None) or "", getattr(node, "level", 0)
        for alias in node.names:
            parts = list(filter(None, f"{module}.{alias.name}".split(".")))
            # A user's file may lie in the checkout, beside the library.
            if parts[0] == __package__:
                continue
            path = file.joinpath(*[".."] * level).resolve() if level else top
            for part in parts:
                path /= part
                yield from (path.with_suffix(".py"), path / "__init__.py")


def imported_beside(file: Path) -> list[Path]:
    """The files in the folder of `file`, or below it, that it imports, and those that they import."""
    found = [file] if file.suffix == ".py" else []
    for each in found:
        found += [
            path
            for path in dict.fromkeys(_candidates(each, file.parent))
            if path not in found and path.is_file()
        ]
    return sorted(found[1:])
