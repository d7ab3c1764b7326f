"""Downloads, against a server on the loopback interface."""

import hashlib
import io
import tarfile
import threading
import zipfile
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from detoxy.corpora.corpus import WHOLE, Archive
from detoxy.corpora.registry import ROOTS
from detoxy.corpora.release import TABLES
from detoxy.datadir.directory import read_directory
from detoxy.errors import UserError
from detoxy.preparation.download import download, fetch_archive, fetch_labels
from tests.corpora.stages import all_steps, make_context, run, run_labelled

DATA = bytes(range(256)) * 40
unpacks = pytest.mark.skipif(not hasattr(tarfile, "data_filter"), reason="unpacking needs Python 3.11.4")


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        server, wanted = self.server, self.headers["Range"]
        server.requests.append(wanted)
        if (data := server.files.get(self.path[1:])) is None:
            return self.send_error(404)
        start = int(wanted[len("bytes=") : -1]) if wanted and server.ranges else 0
        if start >= len(data):
            return self.send_error(416)
        self.send_response(206 if start else 200)
        self.send_header("Content-Length", str(len(data) - start))
        self.end_headers()
        self.wfile.write(data[start : server.drop_at])
        server.drop_at = None
        return None

    def log_message(self, *_):
        pass


@pytest.fixture
def server(monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.files, server.requests, server.ranges, server.drop_at = {}, [], True, None
        server.url = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.shutdown()


def offer(server, name, data):
    server.files[name] = data
    return Archive(f"{server.url}/{name}", 1.5, f"sha256:{hashlib.sha256(data).hexdigest()}")


def tar_of(files):
    with tarfile.open(fileobj=(buffer := io.BytesIO()), mode="w:gz") as tar:
        for name, data in files.items():
            member = tarfile.TarInfo(name)
            member.size = len(data)
            tar.addfile(member, io.BytesIO(data))
    return buffer.getvalue()


def zip_of(files):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive:
        for name, data in files.items():
            archive.writestr(name, data)
    return buffer.getvalue()


@pytest.mark.parametrize("ranges", [True, False])
def test_a_dropped_download_resumes_and_is_not_repeated(server, tmp_path, ranges):
    archive, target = offer(server, "a", DATA), tmp_path / "a"
    server.ranges, server.drop_at = ranges, 3000
    with pytest.raises(UserError, match="resumes"):
        download(archive.url, target, archive.checksum)
    assert not target.exists()
    for _ in range(2):
        download(archive.url, target, archive.checksum)
    assert target.read_bytes() == DATA
    assert server.requests == [None, "bytes=3000-"]


def test_a_kill_after_the_last_byte_loses_nothing(server, tmp_path):
    archive = offer(server, "a", DATA)
    (tmp_path / ".a.unfinished").write_bytes(DATA)
    download(archive.url, tmp_path / "a", archive.checksum)
    assert [path.name for path in tmp_path.iterdir()] == ["a"]


def test_labels_that_are_not_the_release_are_refused(server, tmp_path):
    with pytest.raises(UserError, match="404"):
        fetch_labels(tmp_path, server.url)
    offer(server, "train.csv", b"Dataset,FileName\n")
    with pytest.raises(UserError, match="checksum"):
        fetch_labels(tmp_path, server.url)
    assert list(tmp_path.iterdir()) == []


def test_the_release_passes_its_checksums(server, shared_data, tmp_path):
    server.files = {name: (shared_data / "detoxy-b" / name).read_bytes() for name in TABLES.values()}
    fetch_labels(tmp_path, server.url)
    assert {path.name: path.read_bytes() for path in tmp_path.iterdir()} == server.files


@pytest.mark.parametrize(
    ("name", "data", "unpacked"),
    [
        ("a.tar.gz", tar_of({"A/b.wav": DATA}), "A/b.wav"),
        ("content", zip_of({"A/b.wav": DATA}), "A/b.wav"),
        ("nested.tar.gz", tar_of({"A/dev.tar.gz": tar_of({"dev/b.mp4": DATA})}), "A/dev/b.mp4"),
        ("train.parquet", DATA, "train.parquet"),
    ],
    ids=["tar", "zip", "nested", "parquet"],
)
@unpacks
def test_archives_are_unpacked_once_after_their_size_is_told(server, tmp_path, caplog, name, data, unpacked):
    caplog.set_level("INFO", "detoxy")
    for _ in range(2):
        fetch_archive(offer(server, name, data), tmp_path / "corpus")
    assert (tmp_path / "corpus" / unpacked).read_bytes() == DATA
    assert len(server.requests) == 1
    assert "Downloading 1.5 GB" in caplog.text
    assert not list(tmp_path.glob(".*.archive"))


def test_a_python_that_cannot_unpack_safely_downloads_nothing(server, tmp_path, monkeypatch):
    monkeypatch.delattr(tarfile, "data_filter", raising=False)
    with pytest.raises(UserError, match=r"needs Python 3\.11\.4"):
        fetch_archive(offer(server, "a", tar_of({"file": DATA})), tmp_path / "corpus")
    assert server.requests == []


@unpacks
def test_an_archive_cannot_write_outside_its_folder(server, tmp_path):
    with pytest.raises(UserError, match="could not unpack"):
        fetch_archive(offer(server, "a", tar_of({"../outside": DATA})), tmp_path / "corpus")
    assert not (tmp_path / "outside").exists()
    assert not (tmp_path / "corpus").exists()


@unpacks
def test_a_folder_of_the_user_is_not_replaced(server, tmp_path):
    (tmp_path / "corpus").mkdir()
    with pytest.raises(UserError, match="move it away"):
        fetch_archive(offer(server, "a", tar_of({})), tmp_path / "corpus")


@unpacks
def test_a_downloaded_corpus_is_used(server, standins, tmp_path, monkeypatch):
    clips = {f"LJSpeech-1.1/wavs/{path.name}": path.read_bytes() for path in standins.folder.rglob("LJ*.wav")}
    monkeypatch.setitem(ROOTS["LJSPEECH"].archives, WHOLE, offer(server, "lj.tar.gz", tar_of(clips)))
    corpora = {"LJSPEECH": "download", "SWBD": standins.variables["SWBD"]}
    context = make_context(tmp_path, standins.labels, corpora)
    run(context, "fetch_ljspeech_1.5GB")
    run_labelled(context)
    found = [
        row.source.location for row in read_directory(context.layout.data("dev")) if row.corpus == "ljspeech"
    ]
    assert found == [
        f"{tmp_path}/downloads/ljspeech/all/LJSpeech-1.1/wavs/LJ001-000{at}.wav" for at in (2, 3)
    ]


def test_a_small_text_corpus_is_fetched_unasked_and_can_be_the_labelled_set(server, tmp_path, monkeypatch):
    lines = [
        "tweet,hate_speech,offensive_language,neither",
        *(f"w{at},0,{at % 4},{3 - at % 4}" for at in range(40)),
    ]
    archive = offer(server, "labeled_data.csv", "\n".join(lines).encode())
    monkeypatch.setitem(ROOTS["DAVIDSON"].archives, WHOLE, archive)
    context = make_context(tmp_path, corpus="davidson", max_utts=20)
    assert "fetch_labels" not in all_steps(context)
    run(context, "fetch_davidson_1.5GB", "prepare_davidson", "prepare_own_data")
    assert context.layout.kept_rows.read_text().split()[3:] == [
        "train",
        "32",
        "20",
        "dev",
        "4",
        "4",
        "test",
        "4",
        "4",
    ]
    test = read_directory(context.layout.text("test"))
    assert test == read_directory(context.layout.text("davidson_test"))
    assert [row.categories["class:offensive"] for row in test] == pytest.approx(
        [int(row.text[1:]) % 4 / 3 for row in test]
    )
