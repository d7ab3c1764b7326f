"""A profile is layers: the profile that it extends, the conf files that it names, itself, and overrides."""

import shlex
from pathlib import Path
from typing import Any, cast, get_args, get_origin, get_type_hints

from detoxy.config.schema import Profile
from detoxy.config.typed import Origin, convert, nearest, parse_yaml
from detoxy.errors import UserError

ROOT = Path(__file__).resolve().parents[2]
CONF = ROOT / "conf"
SHIPPED = ROOT / "egs" / "detoxy" / "profiles"

Tree = dict[str, Any]
# The sections whose entries a profile names itself, each with the type of an entry.
SECTIONS = {
    name: get_args(kind)[1] for name, kind in get_type_hints(Profile).items() if get_origin(kind) is dict
}


def merge(base: Tree, changes: Tree) -> Tree:
    merged = dict(base)
    for key, value in changes.items():
        both = isinstance(value, dict) and isinstance(base.get(key), dict)
        merged[key] = merge(base[key], value) if both else value
    return merged


def _read(path: Path, chain: tuple[Path, ...]) -> Tree:
    if path in chain:
        raise UserError(f"{path} extends itself, through {chain[-1]}")
    tree = parse_yaml(path.read_bytes(), str(path)) or {}
    if not isinstance(tree, dict):
        raise UserError(f"{path}: expected keys and values")
    return tree


def with_configs(
    entry: Tree, folder: Path, kind: Any = Any, name: str = "", key: str = "", chain: tuple[Path, ...] = ()
) -> Tree:
    """Lay an entry over the file that its `config` names, which is in `folder` or in conf/."""
    origin = Origin(name or str(folder), folder)
    own = convert(kind, {k: v for k, v in entry.items() if k != "config"}, origin, key, partial=True)
    if "config" not in entry:
        return cast(Tree, own)
    for path in (folder / str(entry["config"]), CONF / str(entry["config"])):
        if path.is_file():
            path = path.resolve()
            return merge(
                with_configs(_read(path, chain), path.parent, kind, str(path), "", (*chain, path)), own
            )
    shipped = (str(path.relative_to(CONF)) for path in CONF.glob("*/*.yaml"))
    raise origin.error(f"{key}.config", f"names no file; {nearest(str(entry['config']), shipped)}")


def _checked(tree: Tree, origin: Origin) -> Tree:
    tree = dict(tree)
    for section, kind in SECTIONS.items():
        if isinstance(tree.get(section), dict):
            tree[section] = {
                name: with_configs(entry, origin.folder, kind, origin.name, f"{section}.{name}")
                if isinstance(entry, dict)
                else entry
                for name, entry in tree[section].items()
            }
    return cast(Tree, convert(Profile, tree, origin, partial=True))


def find_profile(name: str, folders: list[Path], start: Path, but: Path | None = None) -> Path:
    """The file of a profile, given as a name in one of `folders` or as a path from `start`."""
    for path in (*(folder / f"{name}.yaml" for folder in folders), start / name):
        if path.is_file() and path.resolve() != but:
            return path.resolve()
    names = {path.stem for folder in folders for path in folder.glob("*.yaml")}
    raise UserError(f"there is no profile '{name}'; {nearest(name, names)}")


def _layers(path: Path, chain: tuple[Path, ...] = ()) -> Tree:
    tree = _read(path, chain)
    base: Tree = {}
    if (parent := tree.pop("extends", None)) is not None:
        base = _layers(find_profile(str(parent), [path.parent, SHIPPED], path.parent, path), (*chain, path))
    return merge(base, _checked(tree, Origin(str(path), path.parent)))


def _overrides(words: list[str], profile: Tree, option: str) -> Tree:
    tree: Tree = {}
    for word in words:
        key, equals, written = word.partition("=")
        if not (key and equals):
            raise UserError(f"{option}: '{word}' is not of the form key=value")
        parts = key.split(".")
        paths = [parts]
        if parts[0] in SECTIONS and parts[1:2] == ["*"]:
            entries = profile.get(parts[0]) or {}
            paths = [[parts[0], name, *parts[2:]] for name, entry in entries.items() if entry is not None]
        for path in paths:
            value = parse_yaml(written, f"{option}: {word}")
            for part in reversed(path):
                value = {part: value}
            tree = merge(tree, value)
    for section in SECTIONS.keys() & tree.keys():
        known = profile.get(section) or {}
        for name, entry in tree[section].items() if isinstance(tree[section], dict) else ():
            # A misspelt name would otherwise add an entry and leave the intended one as it was.
            if name not in known and not (isinstance(entry, dict) and entry.keys() & {"config", "corpus"}):
                raise UserError(f"{option}: the profile has no {section}.{name}; {nearest(name, known)}")
    return tree


def load_profile(path: Path, overrides: str = "", start: Path = Path(), swept: str = "") -> Profile:
    """Read a profile. `swept` is one further key=value. Paths in it and in `overrides` start from `start`."""
    tree = _layers(path)
    try:
        words = shlex.split(overrides)
    except ValueError as error:
        raise UserError(f"--overrides: {error}") from error
    for option, given in (("--overrides", words), ("--sweep", [swept] if swept else [])):
        tree = merge(tree, _checked(_overrides(given, tree, option), Origin(option, start)))
    return cast(Profile, convert(Profile, tree, Origin(str(path), path.parent)))
