"""The one check of a stored file's format version."""

from pathlib import Path

from detoxy.errors import UserError


def check_format(found: object, newest: int, path: Path) -> int:
    """Give the version that `path` says it has. Every version from 1 to `newest` can be read."""
    if type(found) is not int or not 1 <= found <= newest:
        raise UserError(f"{path} has format {found}, and this release reads up to {newest}; update DeToxy")
    return found
