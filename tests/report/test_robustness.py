import pytest

from detoxy.datadir.copies import CONDITIONS, KINDS, copy_id
from detoxy.datadir.directory import read_labels
from detoxy.evaluation.scores import write_scores
from detoxy.report.benchmark import Benchmark
from detoxy.report.contents import Contents, SystemRow
from detoxy.report.robustness import robustness, tables
from tests.report import folders


def write(work, name, toxic, harmless, trigger, deaf_to):
    """A system that is always right on the first 30 rows of test, but under `deaf_to` flags nothing."""
    folders.write_system(work, name, 2)
    labels = read_labels(work / "data/text/test")
    scores = {key: toxic if label else harmless for key, label in labels.items()}
    write_scores(work / "exp" / name / "test/scores", scores, scores.values())
    write_scores(work / "exp" / name / "test_trigger/scores", [f"t-{at}" for at in range(10)], trigger)
    copies = {
        copy_id(kind, key): scores[key] * (kind != deaf_to) for kind in KINDS for key in list(labels)[:30]
    }
    write_scores(work / "exp" / name / CONDITIONS / "scores", copies, copies.values())


def compared(work):
    rows = [SystemRow(name, name) for name in ("new", "old")]
    return robustness(Benchmark(Contents(rows, folders.SETS, False, [], stressed=["old", "new"]), work))


@pytest.fixture
def found(tmp_path):
    folders.write_sets(tmp_path)
    write(tmp_path, "old", 0.6, 0.1, [0.9] * 8 + [0.1] * 2, "noise")
    # At 0.5 it flags all of Test-T, but it needs no threshold below 0.9.
    write(tmp_path, "new", 0.9, 0.4, [0.95] * 4 + [0.8] * 6, None)
    return compared(tmp_path)


def test_a_loss_is_measured_on_the_same_rows_and_set_against_the_first_systems(found):
    clean, noise, codec = (found["conditions"][kind] for kind in ("clean", "noise", "codec"))
    assert [(each["n"], each["macro_f1"]) for each in clean["systems"].values()] == [(30, 1), (30, 1)]
    # With a third toxic and nothing flagged, the classes' F1 are 0.8 and 0.
    assert noise["systems"]["old"]["macro_f1"] == pytest.approx(0.4)
    assert noise["losses"]["new"]["values"] == pytest.approx([0, 0.6])
    assert noise["losses"]["new"]["p"] < 0.01
    assert (codec["losses"]["new"]["difference"], codec["losses"]["new"]["p"]) == (0, 1)


def test_trigger_rows_are_the_unseen_ones_and_are_counted_at_equal_recall(found):
    systems = found["triggers"]["systems"]
    assert {name: (each["n"], each["false_positive_rate"]) for name, each in systems.items()} == {
        "old": (8, 0.75),
        "new": (8, 0.25),
    }
    assert found["triggers"]["differences"]["new"]["difference"] == -0.5


def test_a_threshold_is_the_highest_that_catches_as_many_as_the_baseline_does(tmp_path):
    folders.write_sets(tmp_path)
    labels = read_labels(tmp_path / "data/text/test")
    # For the ten toxic sentences, of which the first four are in train. Each has two rows.
    toxic = {
        "old": [0.9, 0.9, 0.8, 0.8, 0.7, 0.6, 0.4, 0.3, 0.2, 0.1],
        "new": [0.99, 0.98, 0.97, 0.96, 0.95, 0.85, 0.85, 0.75, 0.65, 0.55],
    }
    for name, values in toxic.items():
        write(tmp_path, name, 0.9, 0.1, [0, 0, 0.99, 0.9, 0.8, 0.7, 0.65, 0.55, 0.3, 0], None)
        left = iter(values * 2)
        scores = [next(left) if label else 0.1 for label in labels.values()]
        write_scores(tmp_path / "exp" / name / "test/scores", labels, scores)
    found = compared(tmp_path)
    assert found["triggers"]["recall"] == 0.6
    lines = tables(found)["Trigger words, at equal recall"].lines
    # The threshold, the recall on all rows and on unseen ones, and the false positives. Two of new's tie.
    assert {line.name: [cell.text for cell in line.cells[:4]] for line in lines} == {
        "old": ["0.600", "0.600", "0.333", "0.625"],
        "new": ["0.850", "0.700", "0.500", "0.250"],
    }


def test_the_table_has_each_condition_with_what_was_lost(found):
    table = tables(found)["Degraded audio"]
    assert table.headings == ["old", "Unseen", "Lost", "new", "Unseen", "Lost", "Lost, less old's"]
    noise = next(line for line in table.lines if line.name.startswith("Pink noise"))
    cells = [cell.text[:6] for cell in noise.cells]
    assert cells == ["0.400", "0.400", "0.600", "1.000", "1.000", "0.000", "-0.600"]
    assert "the 18 whose sentence is not in train" in table.notes[1]
