"""Downloads that resume, are held to a checksum, and appear only when whole."""

import fcntl
import hashlib
import http.client
import logging
import shutil
import tarfile
import urllib.error
import urllib.request
import zipfile
from http import HTTPStatus
from pathlib import Path

from tqdm import tqdm

from detoxy.corpora import release
from detoxy.corpora.corpus import Archive
from detoxy.errors import UserError
from detoxy.files import atomic, write_lines

log = logging.getLogger(__name__)

# Written into an unpacked archive. It says where the files came from, and that they are all there.
RECEIPT = "downloaded.txt"
_PATIENCE_SECONDS = 60


def _matches(path: Path, checksum: str) -> bool:
    algorithm, digest = checksum.split(":")
    with path.open("rb") as stream:
        return hashlib.file_digest(stream, algorithm).hexdigest() == digest


def _append_rest(url: str, partial: Path) -> None:
    have = partial.stat().st_size if partial.exists() else 0
    request = urllib.request.Request(url, headers={"Range": f"bytes={have}-"} if have else {})
    try:
        response = urllib.request.urlopen(request, timeout=_PATIENCE_SECONDS)
    except urllib.error.HTTPError as error:
        if have and error.code == HTTPStatus.REQUESTED_RANGE_NOT_SATISFIABLE:
            return  # all of it had arrived
        raise
    if response.status != HTTPStatus.PARTIAL_CONTENT:
        have = 0
    total = None if response.length is None else have + response.length
    bar = tqdm(initial=have, total=total, unit="B", unit_scale=True, mininterval=10, delay=10)
    with response, bar, partial.open("ab" if have else "wb") as stream:
        while block := response.read(1 << 20):
            bar.update(stream.write(block))
        # Reading by blocks ends quietly when the connection drops.
        if response.length:
            raise ConnectionError(f"the connection closed with {response.length} bytes to go")


def download(url: str, target: Path, checksum: str) -> None:
    if target.exists() and _matches(target, checksum):
        return
    target.parent.mkdir(parents=True, exist_ok=True)
    partial = target.with_name(f".{target.name}.unfinished")
    try:
        _append_rest(url, partial)
    except (OSError, http.client.HTTPException) as error:
        raise UserError(f"could not download {url}: {error}. The same command resumes") from error
    if not _matches(partial, checksum):
        partial.unlink()
        raise UserError(f"{url} does not have the checksum {checksum}, so it was thrown away")
    partial.replace(target)


def fetch_labels(folder: Path, url: str = release.URL) -> None:
    """The tables of DeToxy-B."""
    for name, digest in release.SHA256.items():
        download(f"{url}/{name}", folder / name, f"sha256:{digest}")


def _unpack(archive: Path, folder: Path) -> None:
    """Nothing lands outside `folder`: zipfile drops such parts of a name, and the filter refuses them."""
    try:
        # By its start: is_zipfile looks at the end, where a tar may happen to hold a zip.
        with archive.open("rb") as stream:
            is_zip = stream.read(4) == b"PK\x03\x04"
        if is_zip:
            with zipfile.ZipFile(archive) as zipped:
                zipped.extractall(folder)
        else:
            with tarfile.open(archive) as tarred:
                tarred.extractall(folder, filter="data")
    except (tarfile.TarError, zipfile.BadZipFile) as error:
        raise UserError(f"could not unpack {archive}: {error}") from error


def fetch_archive(archive: Archive, folder: Path) -> None:
    """Download an archive and unpack it as `folder`, unless that has been done."""
    is_packed = not archive.url.endswith((".parquet", ".csv"))
    if is_packed and not hasattr(tarfile, "data_filter"):
        raise UserError(
            "unpacking safely needs Python 3.11.4 or later; unpack the corpus yourself and name it"
        )
    folder.parent.mkdir(parents=True, exist_ok=True)
    # Runs in different work folders share these downloads.
    with folder.with_name(f".{folder.name}.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if (folder / RECEIPT).exists():
            return
        if folder.exists():
            raise UserError(f"{folder} is not a finished download; move it away, or name it in db.sh")
        log.info("Downloading %g GB from %s; unpacking takes as much again", archive.gigabytes, archive.url)
        packed = folder.with_name(f".{folder.name}.archive")
        download(archive.url, packed, archive.checksum)
        with atomic(folder) as scratch:
            if is_packed:
                _unpack(packed, scratch)
            else:
                scratch.mkdir()
                shutil.copyfile(packed, scratch / archive.url.rpartition("/")[2])
            # MELD is an archive of archives.
            for inner in sorted(scratch.glob("*/[!.]*.tar.gz")):
                _unpack(inner, inner.parent)
                inner.unlink()
            write_lines(scratch / RECEIPT, [archive.url, archive.checksum])
        packed.unlink()
