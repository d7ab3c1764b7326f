import shutil
from dataclasses import field, make_dataclass, replace

import pytest

from detoxy.files import write_lines
from detoxy.recipe.records import Records
from detoxy.recipe.step import Step
from detoxy.workdir import Layout


def copying(root, name="copy"):
    return Step(
        name, [root / "in"], inputs=[root / "in"], outputs=[root / "out" / "text"], owns=[root / "out"]
    )


def perform(records, step, finish=True):
    records.begin(step)
    step.outputs[0].parent.mkdir(exist_ok=True)
    shutil.copy(step.inputs[0], step.outputs[0])
    if finish:
        records.end(step, "done")


@pytest.fixture
def records(tmp_path):
    (tmp_path / "in").write_text("one")
    write_lines(tmp_path / "steps" / "format", ["2"])
    return Records(Layout(tmp_path))


def test_a_step_goes_by_the_contents_of_its_inputs(records, tmp_path):
    perform(records, step := copying(tmp_path))
    (tmp_path / "in").write_text("one")
    assert records.why_due(step) is None
    (tmp_path / "in").write_text("two")
    assert records.why_due(step) == "in changed"


def test_an_unfinished_step_keeps_its_parts_and_a_changed_one_does_not(records, tmp_path):
    perform(records, step := copying(tmp_path), finish=False)
    assert records.why_due(step) == "unfinished"
    records.begin(step)
    assert step.outputs[0].exists()
    records.begin(replace(step, signature=2))
    assert not step.outputs[0].exists()


def test_a_step_is_due_once_another_has_written_its_outputs(records, tmp_path):
    perform(records, first := copying(tmp_path))
    perform(records, copying(tmp_path, "other"))
    assert records.why_due(first) == "not run yet"


def test_a_key_that_a_later_release_adds_leaves_a_step_fresh_until_it_is_set(records, tmp_path):
    old = make_dataclass("Settings", [("rate", float, 1.0)])
    new = make_dataclass("Settings", [("rate", float, 1.0), ("more", list, field(default_factory=list))])
    perform(records, step := replace(copying(tmp_path), settings=old(2.0)))
    assert records.why_due(replace(step, settings=new(2.0))) is None
    assert records.why_due(replace(step, settings=new(2.0, [1]))) == "its settings changed"
    assert records.why_due(replace(step, settings=new())) == "its settings changed"


def test_an_optional_input_counts_once_it_exists(records, tmp_path):
    perform(records, step := copying(tmp_path))
    records.claim([step := replace(step, optional=[tmp_path / "more"])])
    assert records.why_due(step) is None
    (tmp_path / "more").write_text("x")
    assert records.why_due(step) == "more changed"
    perform(records, step)
    (tmp_path / "more").unlink()
    assert records.why_due(step) == "more changed"


def test_a_record_without_a_revision_is_of_the_first(records, tmp_path):
    perform(records, step := copying(tmp_path))
    assert records.why_due(replace(step, revision=1)) is None
    assert records.why_due(replace(step, revision=2)) == "its settings or revision changed"


def test_a_watch_counts_from_when_a_record_first_has_one(records, tmp_path):
    perform(records, step := copying(tmp_path))
    (tmp_path / "steps" / "format").write_text("1")
    assert records.why_due(replace(step, watch="a")) is None
    records.claim([replace(step, watch="a")])
    assert records.why_due(replace(step, watch="a")) is None
    assert records.why_due(replace(step, watch="b")) == "a file that it reads changed"
    records.begin(replace(step, watch="b"))
    assert not step.outputs[0].exists()


def test_files_that_a_step_did_not_write_are_moved_aside_and_its_own_are_cleared(records, tmp_path):
    perform(records, step := copying(tmp_path))
    mine = {"notes.txt", "utt2gender", "backup/text", "audio/mine.ark"}
    for name in (*mine, "utt2spk", "parts/000003.part", "audio/000003.ark", "audio/.000004.ark.partial"):
        write_lines(tmp_path / "out" / name, [name])
    perform(records, replace(step, signature=2))
    aside = tmp_path / "out.old1"
    assert {str(path.relative_to(aside)) for path in aside.rglob("*") if path.is_file()} == mine
    perform(records, replace(step, signature=3))
    assert list(tmp_path.glob("out.*")) == [aside]


def test_a_step_is_judged_once_however_many_paths_lead_to_it(records, tmp_path, monkeypatch):
    for number in range(1, 9):
        inputs, outputs = ([tmp_path / f"{at}{side}" for side in "ab"] for at in (number - 1, number))
        records.begin(step := Step(f"step{number}", inputs=inputs, outputs=outputs, owns=[]))
        for path in outputs:
            path.touch()
        records.end(step, "done")
    digest, read = records.digest, []
    monkeypatch.setattr(records, "digest", lambda path: read.append(path) or digest(path))
    assert (len(records.current()), len(read)) == (8, 16)


def test_a_work_folder_can_move(records, tmp_path, tmp_path_factory):
    perform(records, copying(tmp_path))
    moved = shutil.move(tmp_path, tmp_path_factory.mktemp("moved") / "work")
    assert Records(Layout(moved)).why_due(copying(moved)) is None
