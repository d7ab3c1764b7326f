"""What a script that is given to `steps` declares.

A Python file is imported if it imports from `detoxy.recipe` and has any of these functions:

declare(context)    gives the steps that follow from the profile
conclude(progress)  gives steps that depend on what has been run, such as a report
problems(progress)  gives reasons to stop. It is asked before a run, and after the script's steps
show(progress)      prints something when run.sh comes to the script's line

Any other script may name its files in comments, and otherwise runs every time.
"""

import ast
import os
import re
import shlex
import sys
import traceback
from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import replace
from functools import cache
from glob import glob
from pathlib import Path
from types import ModuleType
from typing import Any

from detoxy.config.profile import ROOT
from detoxy.errors import UserError
from detoxy.imports import imported_beside
from detoxy.recipe.lines import Line
from detoxy.recipe.request import NAME
from detoxy.recipe.step import Step

HOOKS = ("declare", "conclude", "problems", "show")
_OUR_SCRIPTS = ROOT / "local"
_MOVED_ASIDE = re.compile(r"\.old[0-9]+(/|$)")
_COMMENT = re.compile(r"^[ \t]*#+[ \t]*detoxy[ \t]+(\w+)[ \t]*:(.*)", re.MULTILINE | re.IGNORECASE)
# A program may be large, and its declaration is at the top.
_HEAD_BYTES = 2**16


def _guarded(script: Path, call: Callable[[], Any]) -> Any:
    """A fault in a user's script is shown with its line, and without the engine's part of the traceback."""
    try:
        return call()
    except (UserError, OSError):
        raise
    except (Exception, SystemExit) as error:
        if script.parent == _OUR_SCRIPTS and "REVISION" in script.read_text("utf-8"):
            raise
        lines = [
            each.lineno for each in traceback.extract_tb(error.__traceback__) if each.filename == str(script)
        ]
        where = f"{script}, line {lines[-1]}" if lines else script
        raise UserError(f"{where}: {type(error).__name__}: {error}") from error


def _is_hook(node: ast.stmt) -> bool:
    if not (isinstance(node, ast.FunctionDef) and node.name in HOOKS):
        return False
    # Any script of analysis may have a function `show`, which is not meant for the engine.
    return node.name in ("declare", "conclude") or [each.arg for each in node.args.args] == ["progress"]


@cache
def _imported(script: Path, source: bytes) -> ModuleType | None:
    # A function's name alone may be chance, and importing such a script would run it.
    if not re.search(rb"^\s*(from|import)\s+(detoxy\.recipe|local\.shared)\b", source, re.MULTILINE):
        return None
    tree = _guarded(script, lambda: ast.parse(source, script))
    if not any(map(_is_hook, tree.body)):
        return None
    # As when it is run, it can import the modules beside it.
    sys.path += [str(folder) for folder in (ROOT, script.parent) if str(folder) not in sys.path]
    module = ModuleType(f"{script.stem}_{len(sys.modules)}")
    module.__file__ = str(script)
    sys.modules[module.__name__] = module
    _guarded(script, lambda: exec(compile(tree, script, "exec"), vars(module)))
    return module


def module_of(line: Line) -> ModuleType | None:
    """The script of a line, if it has any of the hooks."""
    if not (line.script and line.script.suffix == ".py" and line.script.is_file()):
        return None
    return _imported(line.script, line.script.read_bytes())


def ask(line: Line, hook: str, argument: object) -> list[Any]:
    """What a hook gives, if the script has it."""
    function = getattr(module_of(line), hook, None)
    return _guarded(line.script, lambda: list(function(argument) or ())) if function and line.script else []


def declared(line: Line, hook: str, argument: object) -> Iterator[Step]:
    """The steps that `declare` or `conclude` gives."""
    steps = ask(line, hook, argument)
    revision = getattr(module_of(line), "REVISION", None)
    for step in steps:
        if not isinstance(step, Step) or "/" in step.name or not step.name:
            raise UserError(f"{line.script}: {hook} gave {step!r}; expected a Step, named like a file")
        # A user's copy of one of our scripts has its REVISION, and must still count by what it says.
        ours = line.script and line.script.parent == _OUR_SCRIPTS
        yield _placed(replace(step, revision=(step.revision or revision) if ours else None), line)


def _placed(step: Step, line: Line) -> Step:
    assert line.script is not None
    code = [] if step.revision else [line.script, *imported_beside(line.script)]
    return replace(step, line=line, sources=[*step.sources, *code])


def program(line: Line) -> list[str]:
    """The words that start a line's script from the line's folder, or none if it cannot be started."""
    assert line.script is not None
    path = line.script.relative_to(line.folder) if line.script.is_relative_to(line.folder) else line.script
    if path.suffix == ".py":
        return [sys.executable, str(path)]
    if os.access(line.script, os.X_OK):
        return [os.path.join(".", path)]
    return ["bash", str(path)] if path.suffix in (".sh", ".bash") else []


def _comments(script: Path) -> dict[str, list[str]]:
    with script.open("rb") as stream:
        head = os.fsdecode(stream.read(_HEAD_BYTES)).removeprefix("\ufeff")
    found: dict[str, list[str]] = {}
    for key, words in _COMMENT.findall(head):
        if key.lower() not in ("inputs", "outputs"):
            raise UserError(f"{script} has '# detoxy {key}:'; expected 'inputs' or 'outputs'")
        try:
            found.setdefault(key.lower(), []).extend(word.removesuffix(",") for word in shlex.split(words))
        except ValueError as error:
            raise UserError(f"{script}: # detoxy {key}: {error}") from error
    if "inputs" in found and not found.get("outputs"):
        raise UserError(f"{script} declares its inputs, and so needs a line '# detoxy outputs: FILE...'")
    return found


def _matching(pattern: str, root: Path, coming: Iterable[Path]) -> list[Path]:
    """What is there or will be, but not what has been moved aside."""
    path = root / pattern
    if "*" not in pattern:
        return [path]
    present = (root / name for name in glob(pattern, root_dir=root) if not _MOVED_ASIDE.search(name))
    inside = (each.relative_to(root) for each in coming if each.is_relative_to(root))
    planned = (
        root / each for each in inside if len(each.parts) == len(Path(pattern).parts) and each.match(pattern)
    )
    return sorted({*present, *planned}) or [path]


def _with_folders(path: Path) -> Iterator[Path]:
    """A path and the folders below it, each of which stands for the files directly in it."""
    yield path
    for name in sorted(glob("**/", root_dir=path, recursive=True)):
        if not _MOVED_ASIDE.search(name):
            yield path / name


def plain_step(
    line: Line, root: Path, steps: Collection[Step], chosen: Iterable[Step], kept: Collection[str]
) -> Step:
    """The step of a script without hooks, which gets the work folder `root` as its first argument.

    It is named after the script, unless that name is a step's or is among `kept`.
    """
    assert line.script is not None
    stem = line.script.stem if NAME.fullmatch(line.script.stem) else "script"
    taken = {*kept, *(step.name for step in steps)}
    name = next(each for n in range(1, len(taken) + 2) if (each := stem + f"_{n}" * (n > 1)) not in taken)
    # Arguments that are not known yet are taken to be those of the last run.
    watch = None if line.arguments is None else repr(line.arguments)
    step = Step(name, [root], options=line.arguments or (), watch=watch, every_time=True, line=line)
    if not line.script.is_file():
        return replace(step, obstacle=f"run.sh names {line.script}, which does not exist")
    if not program(line):
        return replace(step, obstacle=f"{line.script} is not executable; run chmod +x on it")
    if not (comments := _comments(line.script)):
        return step
    outputs = [root / name for name in comments["outputs"]]
    coming = [path for each in chosen for path in each.outputs]
    inputs = [path for pattern in comments.get("inputs", ()) for path in _matching(pattern, root, coming)]
    below = (each for path in inputs for each in _with_folders(path))
    inputs = [path for path in below if not any(map(path.is_relative_to, outputs))]
    made = [path for each in steps for path in each.outputs]
    absent = (
        f"{line.script} reads {path}, which does not exist and which no step writes"
        for path in inputs
        if not (path.exists() or any(path.is_relative_to(each) or each.is_relative_to(path) for each in made))
    )
    step = replace(step, inputs=inputs, outputs=outputs, every_time=False, obstacle=next(absent, None))
    return _placed(step, line)
