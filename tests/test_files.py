import pytest
from hypothesis import given
from hypothesis import strategies as st

from detoxy.files import Shard, atomic, gather_parts, pending_parts, write_lines


def test_a_failed_write_leaves_the_old_file(tmp_path):
    write_lines(tmp_path / "file", ["old"])
    with pytest.raises(OSError, match="full"), atomic(tmp_path / "file") as scratch:
        scratch.write_text("new")
        raise OSError("full")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old\n"]


@given(items=st.integers(0, 700), before=st.integers(1, 5), after=st.integers(1, 5))
def test_an_array_job_resumes_with_another_number_of_tasks(tmp_path_factory, items, before, after):
    folder, lines, done = tmp_path_factory.mktemp("parts"), [str(item) for item in range(items)], []
    for shard in [Shard(1, before), *(Shard(number, after) for number in range(after, 0, -1))]:
        for part, run in pending_parts(lines, folder, shard):
            write_lines(part, run)
            done += run
    gather_parts(folder, folder / "all")
    assert (folder / "all").read_text().split() == lines
    assert len(done) == items
