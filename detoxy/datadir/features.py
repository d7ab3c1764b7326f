"""Kaldi's feature archives. This is the only module that uses kaldiio, whose licence is narrow.

kaldiio is given open files and never a name, since it runs a name that ends in a bar as a command. It is
imported only when it is called, so that features can be computed where it is not installed.
"""

import re
import struct
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

import numpy as np
from numpy.typing import NDArray

from detoxy.datadir.tables import entries, locate
from detoxy.errors import UserError

Matrix = NDArray[np.float32]

# The folder of archives beside a feats.scp that stage 2 wrote.
ARCHIVES = "fbank"
# A file, an offset, and ranges of rows and columns with both ends included, as in feats.ark:17[0:99].
_PLACE = re.compile(r"(.+?)(?::([0-9]+))?(?:\[(?:([0-9]+):([0-9]+)|:)?(?:,([0-9]+):([0-9]+))?\])?")


def append_matrix(archive: BinaryIO, key: str, matrix: Matrix) -> int:
    """Add a matrix under `key`, and give the offset that feats.scp needs."""
    from kaldiio import matio

    archive.write(f"{key} ".encode())
    offset = archive.tell()
    matio.write_array(archive, matrix)
    return offset


def read_features(feats_scp: Path) -> Iterator[tuple[str, Matrix]]:
    """Each id with its matrix of (frame, bin), whether that is binary, compressed or text."""
    for number, key, place in entries(feats_scp):
        try:
            yield key, read_matrix(feats_scp.parent, place)
        except ValueError as error:
            raise UserError(f"{feats_scp}, line {number}: {error}") from error


def read_matrix(folder: Path, place: str) -> Matrix:
    """The matrix that a line of `folder`/feats.scp names. Raises ValueError with the reason."""
    from kaldiio import matio

    if place.endswith("|") or not (match := _PLACE.fullmatch(place)):
        raise ValueError(f"expected an archive and an offset, such as feats.ark:17, not '{place}'")
    name, offset, *ends = match.groups()
    # feats.scp has absolute names, for Kaldi's sake, and they go stale when a work folder is moved.
    beside = folder / ARCHIVES / Path(name).name
    path = beside if Path(name).parent.name == ARCHIVES and beside.exists() else Path(locate(folder, name))
    try:
        with path.open("rb") as stream:
            stream.seek(int(offset or 0))
            binary = stream.read(2) == b"\0B"
            stream.seek(int(offset or 0))
            # Not kaldiio's general reader, which would also load a pickle.
            matrix = (matio.read_matrix_or_vector if binary else matio.read_ascii_mat)(stream)
    except OSError as error:
        raise ValueError(f"{path} cannot be read ({error.strerror})") from error
    except (AssertionError, RuntimeError, ValueError, struct.error) as error:
        raise ValueError(f"there is no whole matrix at {place}") from error
    if matrix.ndim != 2:
        raise ValueError(f"there is no matrix at {place}")
    rows, columns = (slice(int(a), int(b) + 1) if a else slice(None) for a, b in (ends[:2], ends[2:]))
    return np.array(matrix[rows, columns], dtype=np.float32)
