from detoxy.curation.collect import collect
from detoxy.datadir.directory import read_directory
from tests.audio.sounds import deny_listing, noise, save


def test_a_speaker_whose_folder_cannot_be_listed_costs_only_themselves(tmp_path, monkeypatch):
    for speaker in ("ann", "bob"):
        save(tmp_path / "corpus" / speaker / "1.take", noise(1), format="WAV")
    deny_listing(tmp_path / "corpus" / "bob", monkeypatch)
    collect([tmp_path / "corpus"], tmp_path / "out", speaker_folders=True)
    assert [row.speaker for row in read_directory(tmp_path / "out")] == ["ann"]
    assert "bob cannot be read (Permission denied)" in (tmp_path / "out" / "left_out.tsv").read_text()
