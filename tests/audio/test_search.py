from detoxy.audio.search import find_audio


def test_folders_are_searched_and_named_files_kept(tmp_path):
    for name in ("b/x.MP4", "b/._x.mp4", "a.wav", "notes.txt", "c/d/e.opus"):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).touch()
    (tmp_path / "c" / "up").symlink_to(tmp_path)
    found = find_audio([tmp_path / "notes.txt", tmp_path, tmp_path / "a.wav", tmp_path / "gone.wav"])
    assert found == [tmp_path / name for name in ("notes.txt", "a.wav", "b/x.MP4", "c/d/e.opus", "gone.wav")]
