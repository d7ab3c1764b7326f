import shutil
from pathlib import Path

import pytest

from detoxy.datadir.validate import validate
from tests.audio.sounds import noise, save
from tests.datadir.support import write_files

SOUND = {
    "wav": "q a.wav\nr cat a.wav |\n",
    "segments": "s-1 q 0 1\ns-2 r 1 2\n",
    "utt2spk": "s-1 s\ns-2 s\n",
    "spk2utt": "s s-1 s-2\n",
    "text": "s-1 hello\ns-2\n",
    "utt2label": "s-1 0\ns-2 1\n",
}


@pytest.mark.parametrize(
    ("changes", "expected"),
    [
        ({}, []),
        ({"utt2label": "s-1 0\n\ns-2 2\n"}, [("utt2label", 3, "not a label")]),
        ({"utt2label": "s-1 0.67\ns-2 1.5\n"}, [("utt2label", 2, "not a label")]),
        ({"utt2categories": "s-2 insult=0.5 kind:a=1\n", "spk2gender": "s f\nt m\n"}, []),
        ({"utt2categories": "s-1 insult\n"}, [("utt2categories", 1, "as in insult=0.67")]),
        ({"utt2categories": "s-1 k:a=1 k:b=1\n"}, [("utt2categories", 1, "add up to 2")]),
        ({"utt2categories": "s-1 a=1\ns-2 A=0\n"}, [("utt2categories", 2, "in one way")]),
        ({"utt2categories": "s-3 a=1\n"}, [("utt2categories", 1, "not in utt2spk")]),
        ({"utt2accent": "s-1 us\ns-1 uk\n"}, [("utt2accent", 2, "also on line 1")]),
        ({"utt2label": "s-2 0\ns-1 1\n"}, [("utt2label", 2, "out of order")]),
        ({"text": "s-1 a\ns-1 b\ns-2 c\n"}, [("text", 2, "also on line 1")]),
        ({"text": "s-1 a\ns-3 c\n"}, [("text", 2, "not in utt2spk"), ("utt2spk", 2, "not in text")]),
        ({"spk2utt": "s s-1\n"}, [("utt2spk", 2, "not in spk2utt")]),
        ({"utt2spk": "s-1 t\ns-2 s\n", "spk2utt": "s s-2\nt s-1\n"}, [("utt2spk", 2, "does not sort")]),
        ({"wav": "q gone.wav\nr false |\n"}, [("wav.scp", 1, "does not exist"), ("wav.scp", 2, "status 1")]),
        ({"wav": "q text\nr a.wav\n"}, [("wav.scp", 1, "not audio")]),
        ({"segments": "s-1 q 1 1\ns-2 x 0 1\n"}, [("segments", 1, "not after"), ("segments", 2, "wav.scp")]),
        (
            {"segments": "s-1 q 5 6\ns-2 r 1 9\n"},
            [("segments", 1, "no samples"), ("segments", 2, "7 s after")],
        ),
        ({"feats": "s-1 a.wav:0\ns-2 gone.ark:4\n"}, [("feats.scp", 1, "matrix"), ("feats.scp", 2, "gone")]),
    ],
)
def test_each_fault_has_its_file_and_line(tmp_path, changes, expected):
    save(tmp_path / "a.wav", noise(2))
    faults = validate(write_files(tmp_path, **SOUND | changes)).faults
    assert [(Path(fault.file).name, fault.line) for fault in faults] == [each[:2] for each in expected]
    for fault, (_, _, words) in zip(faults, expected, strict=True):
        assert words in fault.problem


@pytest.mark.skipif(not shutil.which("sox"), reason="their wav.scp calls sox")
@pytest.mark.parametrize(("name", "count"), [("mini_librispeech", 38), ("mini_librispeech2", 3)])
def test_directories_that_kaldi_made_are_sound(shared_data, name, count):
    verdict = validate(shared_data / "kaldi" / name)
    assert (verdict.utterances, verdict.faults) == (count, [])
