import io
import json
import threading
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest
import soundfile
from hypothesis import given
from hypothesis import strategies as st
from werkzeug.serving import make_server
from werkzeug.utils import secure_filename
from werkzeug.wrappers import Request, Response

from detoxy.audio.source import Source
from detoxy.curation.clips import clip_name
from detoxy.datadir.directory import Utterance, read_table
from detoxy.errors import UserError
from tests.audio.sounds import noise, save
from tests.curation.support import curate, directory, read_csv

KEY = "0123456789abcdef0123456789abcdef"
TEXTS = {"-dash": "=1+1", "_under": "007", "plain": '<b>Ça va?</b>, "you"'}


class Audino:
    """The checks and answers of `POST /api/data` in audino 1, with the same Werkzeug below them."""

    def __init__(self):
        self.recordings, self.sounds, self.room = [], {}, 100

    def answer(self, request):
        if (request.method, request.path) != ("POST", "/api/data"):
            return 308, "moved"
        if request.headers.get("Authorization") != KEY:
            return 404, "No project exist with given API Key"
        if (user := request.form.get("username")) not in ("ann", "bob"):
            return 404, "No user found with given username"
        name = secure_filename(request.files["audio_file"].filename)
        if Path(name).suffix not in (".wav", ".mp3", ".ogg") or len(name) > 100:
            return 400, "File format is not supported"
        if len(self.recordings) >= self.room:
            return 500, "An error occured"
        self.sounds[name] = request.files["audio_file"].read()
        self.recordings.append(
            {
                "original_filename": name,
                "reference_transcription": request.form.get("reference_transcription"),
                "assigned_user": {"username": user},
                "segmentations": json.loads(request.form.get("segmentations", "[]")),
            }
        )
        return 201, "Data uploaded, created and assigned successfully"

    def __call__(self, environment, start):
        status, message = self.answer(Request(environment))
        return Response(json.dumps({"message": message}), status, {"Location": "/api/data"})(
            environment, start
        )


@pytest.fixture
def audino(monkeypatch):
    monkeypatch.setenv("AUDINO_API_KEY", KEY)
    server = make_server("127.0.0.1", 0, application := Audino())
    application.url = f"http://127.0.0.1:{server.server_port}"
    (thread := threading.Thread(target=server.serve_forever, args=[0.01])).start()
    yield application
    server.shutdown()
    thread.join()


@pytest.fixture
def data(tmp_path):
    call = save(tmp_path / "call.wav", noise(3))
    rows = [
        Utterance(key, "s", TEXTS[key], source=Source(call, at, at + 1), recording="call")
        for at, key in enumerate(TEXTS)
    ]
    return directory(tmp_path / "data", [*rows, Utterance("gone", "s", "x", source=Source("/no/such.wav"))])


def test_an_upload_resumes_and_its_export_finds_the_utterances_again(audino, data, tmp_path):
    words = [
        "annotate",
        data,
        tmp_path / "out",
        "--tool",
        "audino",
        "--url",
        audino.url,
        "--annotators",
        "ann,bob",
    ]
    audino.room = 4
    with pytest.raises(UserError, match=r"answered 500 .* 2 uploads are left"):
        curate(*words)
    audino.room = 100
    assert curate(*words) == {
        "tool": "audino",
        "clips": 3,
        "uploaded": 2,
        "uploaded_before": 4,
        "left_out": 1,
    }
    assert curate(*words)["uploaded"] == 0 and len(audino.recordings) == 6
    assert np.array_equal(soundfile.read(io.BytesIO(audino.sounds["plain.wav"]))[0], noise(3)[32000:])
    assert not any(
        KEY.encode() in path.read_bytes() for path in (tmp_path / "out").rglob("*") if path.is_file()
    )
    for each in audino.recordings:
        value = "toxic" if each["reference_transcription"] == TEXTS["plain"] else "non-toxic"
        each["segmentations"] = [{"annotations": {"toxicity": {"values": {"id": 1, "value": value}}}}]
    (tmp_path / "export.json").write_text(json.dumps(audino.recordings))
    curate("vote", tmp_path / "export.json", "--data", data, "--out", tmp_path / "labelled")
    assert read_table(tmp_path / "labelled" / "utt2label") == {"-dash": "0", "_under": "0", "plain": "1"}


@pytest.mark.parametrize(
    ("key", "path", "user", "message"),
    [
        ("", "", "ann", "set AUDINO_API_KEY"),
        ("wrong", "", "ann", "No project exist"),
        (KEY, "", "eve", "No user found .* for eve"),
        (KEY, "/elsewhere", "ann", "answered 308"),
    ],
)
def test_a_refusal_names_its_cause(audino, data, tmp_path, monkeypatch, key, path, user, message):
    monkeypatch.setenv("AUDINO_API_KEY", key)
    with pytest.raises(UserError, match=message):
        curate(
            "annotate",
            data,
            tmp_path / "out",
            "--tool",
            "audino",
            "--url",
            audino.url + path,
            "--annotators",
            user,
        )
    assert audino.recordings == []


@given(st.text(min_size=1, max_size=200))
def test_audino_keeps_a_clips_name_as_it_is(utterance):
    name = clip_name(utterance)
    assert secure_filename(name) == name != clip_name(f"_{utterance}") and len(name) <= 100


def test_sheets_hold_only_text_and_votes_in_them_are_never_replaced(data, tmp_path):
    words = ["annotate", data, tmp_path / "out", "--annotators", "ann"]
    curate(*words)
    sheet = tmp_path / "out" / "ann.csv"
    assert {row["text"] for row in read_csv(sheet)} == {"'=1+1", "'007", TEXTS["plain"]}
    assert all((tmp_path / "out" / "clips" / row["file"]).exists() for row in read_csv(sheet))
    sheet.write_text(filled := sheet.read_text().replace(",\n", ",toxic\n"))
    curate(*words)
    assert curate("vote", sheet, "--data", data)["toxic"] == 3
    (data / "utt2spk").write_text((data / "utt2spk").read_text().replace("plain", "other"))
    (data / "segments").write_text((data / "segments").read_text().replace("plain", "other"))
    with pytest.raises(UserError, match="lists other clips and may hold votes"):
        curate(*words)
    assert sheet.read_text() == filled


def test_label_studios_tasks_fill_its_interface(data, tmp_path):
    curate("annotate", data, out := tmp_path / "out", "--tool", "label-studio", "--ask-sentiment")
    interface = ElementTree.parse(out / "interface.xml")
    assert [each.get("name") for each in interface.iter("Choices")] == ["toxicity", "sentiment"]
    tasks = [task["data"] for task in json.loads((out / "tasks.1.json").read_text())]
    assert {task[interface.find("Text").get("value")[1:]] for task in tasks} == set(TEXTS.values())
    assert all((out / task["audio"].removeprefix("/data/local-files/?d=")).is_file() for task in tasks)
