import pytest

from detoxy.launch.logs import exit_status, tail


def test_a_progress_bar_is_one_line_and_hides_no_message(tmp_path):
    bars = "\repoch 1: 0/6 [00:00<?, ?it/s]\repoch 1: 2/6 [00:04<00:08,  2.01s/it]"
    (tmp_path / "log").write_text(f"first\n{bars}train.py: no room\x07\n")
    assert tail(tmp_path / "log", 2) == ["epoch 1: 2/6 [00:04<00:08,  2.01s/it]", "train.py: no room"]
    assert tail(tmp_path / "absent", 2) == []


@pytest.mark.parametrize(
    ("last", "status"),
    [
        ("# Ended (code 137) at Mon Jan  5 10:00:00 UTC 2026, elapsed time 3 seconds", 137),
        ("# Finished at Mon Jan  5 10:00:00 UTC 2026 with status 0", 0),
        ("# Finished at noon with status 0\n# Job 7 did not finish: cancelled", None),
    ],
)
def test_the_status_is_that_of_the_last_line(tmp_path, last, status):
    (tmp_path / "log").write_text(f"output\n{last}\n")
    assert exit_status(tmp_path / "log") == status
