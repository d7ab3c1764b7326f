import json
import statistics
import subprocess
import sys

import pytest
from sklearn.metrics import f1_score, roc_auc_score

from detoxy.config.profile import ROOT
from detoxy.datadir.directory import read_labels, read_table
from detoxy.errors import UserError
from detoxy.files import write_json, write_lines
from detoxy.preparation.labelled import TableSettings, prepare_text
from detoxy.report import page
from detoxy.report.benchmark import Benchmark
from detoxy.report.contents import Contents, SystemRow
from detoxy.report.documents import results_latex
from detoxy.report.results import collect_all, describe_probe
from detoxy.report.summary import summarise
from detoxy.report.tables import markdown
from detoxy.report.writing import write_report
from detoxy.workdir import Layout
from tests.report import folders
from tests.report.folders import SETS


@pytest.fixture
def work(tmp_path):
    folders.write_sets(tmp_path)
    return tmp_path


def everything(work, rows, **how):
    return collect_all(Benchmark(Contents(rows, SETS, False, [], **how), work))


def cells(lines):
    rows = [[cell.strip() for cell in line.split("|")[1:-1]] for line in lines if line.startswith("|")]
    return {row[0]: dict(zip(rows[0], row, strict=True)) for row in rows[2:]}


def test_the_references_on_the_release_score_what_is_known_of_them(shared_data, tmp_path):
    settings = TableSettings([shared_data / "detoxy-b"], ["train", *SETS], {})
    prepare_text(settings, tmp_path / "data/text", tmp_path / "candidates", tmp_path / "clips")
    references = summarise(Contents([], SETS, False, []), tmp_path)["references"]
    found = {name: [sets[each]["macro_f1"] for each in ("dev", "test")] for name, sets in references.items()}
    # Measured with other code and another normaliser.
    assert found["majority"] == pytest.approx([0.429, 0.428], abs=0.001)
    assert found["lookup"] == pytest.approx([0.864, 0.860], abs=0.003)
    assert found["tfidf"] == pytest.approx([0.902, 0.900], abs=0.015)
    assert references["tfidf"]["test"]["unseen"]["macro_f1"] == pytest.approx(0.763, abs=0.02)
    assert references["tfidf"]["test_trigger"]["false_positive_rate"] == pytest.approx(0.06, abs=0.03)
    assert references["lookup"]["test"]["unseen"]["recall"] == 0


def test_each_part_of_test_is_scored_on_its_own_rows(work):
    folders.write_system(work, "fbank", 1)
    metrics = everything(work, [SystemRow("fbank", "fbank")])["systems"]["fbank"]
    labels, scores = read_labels(work / "data/text/test"), read_table(work / "exp/fbank/test/scores")
    corpora = read_table(work / "data/text/test/utt2corpus")
    for found, keys in (
        (metrics["test"], list(labels)),
        (metrics["test"]["unseen"], [key for key in labels if int(key[-3:]) % 30 >= 12]),
        (metrics["test"]["by_corpus"]["vctk"], [key for key in labels if corpora[key] == "vctk"]),
    ):
        true, values = [labels[key] for key in keys], [float(scores[key]) for key in keys]
        assert (found["n"], found["sentences"]) == (len(keys), len(keys) / 2)
        assert found["macro_f1"] == pytest.approx(f1_score(true, [v > 0.5 for v in values], average="macro"))
        assert found["auc"] == pytest.approx(roc_auc_score(true, values))
        low, high = found["intervals"]["macro_f1"]
        assert low < found["macro_f1"] < high
    flags = [float(score) > 0.5 for score in read_table(work / "exp/fbank/test_trigger/scores").values()]
    trigger = metrics["test_trigger"]
    assert trigger["false_positive_rate"] == pytest.approx(statistics.mean(flags))
    assert trigger["unseen"]["false_positive_rate"] == pytest.approx(statistics.mean(flags[2:]))
    assert trigger["auc"] is trigger["unseen"]["macro_f1"] is None


def test_a_set_that_is_short_of_rows_says_so_beside_the_papers_figures(work):
    folders.write_system(work, "gold_db", 20)
    folders.write_system(work, "ls_db_x", 20, without={"test-000"})
    folders.write_recogniser(work, "asr_ls", 0.25)
    write_lines(work / "data/text/rows.tsv", ["set\trows\tkept", "test\t99\t60"])
    rows = [SystemRow("ls_db_x", "ls_db", "asr_ls"), SystemRow("gold_db", "gold_db")]
    lines = list(markdown(summarise(Contents(rows, SETS, True, []), work)))
    table = cells(lines)
    assert list(table) == ["gold_db", "ls_db_x", "majority", "lookup", "tfidf"]
    assert [
        [table[row][column] for column in ("Dev", "Test", "WER", "Paper: dev test T")]
        for row in list(table)[:2]
    ] == [
        ["1.000", "1.000", "", "0.921 0.934 0.492"],
        ["1.000", "1.000*", "0.250*", "0.742 0.744 0.484"],
    ]
    assert all(words in "".join(lines) for words in ("Test 59 of 60", "test 60 of 99", "synthetic"))
    assert max(map(len, lines)) <= 120
    disjoint = "\n".join(markdown(summarise(Contents(rows, SETS, True, [], disjoint=True), work)))
    assert "0.921" not in disjoint
    assert "cannot be set beside the paper's" in disjoint


def test_seeds_come_as_mean_and_spread(work):
    rows = [
        SystemRow("w2v", "w2v"),
        *(SystemRow(f"w2v_seed{seed}", "w2v", repeats="w2v") for seed in (10, 2)),
    ]
    for seed, row in enumerate(rows):
        folders.write_system(work, row.name, 1, seed)
    results = summarise(Contents(rows, SETS, False, []), work)
    assert results["seeds"]["w2v"]["rows"] == ["w2v", "w2v_seed2", "w2v_seed10"]
    values = [each["test"]["unseen"]["macro_f1"] for each in results["systems"].values()]
    mean = sum(values) / 3
    deviation = (sum((value - mean) ** 2 for value in values) / 2) ** 0.5
    assert cells(markdown(results))["w2v, 3 seeds"]["Test, unseen"] == f"{mean:.3f} ± {deviation:.3f}"


def test_end_to_end_meets_the_cascade_on_the_rows_of_both_after_a_choice_on_dev(work):
    folders.write_system(work, "ls_db", 20)
    folders.write_system(work, "w2v", -1, without={"test-029"})
    folders.write_system(work, "w2v", 20, sets=["dev"])
    folders.write_system(work, "fbank", 20)
    folders.write_system(work, "fbank", 0, sets=["dev"])
    folders.write_recogniser(work, "asr_ls", 0.1)
    results = everything(
        work, [SystemRow("w2v", "w2v"), SystemRow("fbank", "fbank"), SystemRow("ls_db", "ls_db", "asr_ls")]
    )
    pairs = {(pair["first"], pair["second"]): pair for pair in results["comparisons"]}
    assert len(pairs) == 6 * 5 / 2
    test = pairs["ls_db", "w2v"]
    assert (test["all"]["n"], test["unseen"]["n"]) == (59, 35)
    assert test["all"]["p"] <= test["all"]["q"] < 0.05
    assert f"On Test, w2v is below ls_db ({-test['all']['difference']:+.3f} [-" in results["findings"][-1]


@pytest.mark.parametrize(
    ("skills", "said"),
    [
        ([0] * 9 + [20, 0], "layer 9 of 10 is best on dev. The probe supports"),
        ([0] * 8 + [20, 20, 0], "is consistent with"),
        ([0] * 8 + [20, 0, 0], "layer 8 of 10 is best on dev. The probe speaks against"),
        ([20] * 11, "does not settle"),
        ([0, 0, 20], "has no layer 9"),
    ],
)
def test_the_claim_about_layer_9_follows_the_scores(work, skills, said):
    folders.write_probe(work, "probe", skills)
    assert said in describe_probe(Benchmark(Contents([], SETS, False, []), work), "probe")["finding"]


def test_a_probe_from_a_newer_version_is_refused(work):
    write_json(work / "exp/probe/layers.json", {"format": 2})
    with pytest.raises(UserError, match="has format 2"):
        everything(work, [], probes=["probe"])


def test_references_are_fitted_once_and_again_when_train_changes(work):
    def majority():
        return summarise(Contents([], SETS, False, []), work)["references"]["majority"]["test"]["recall"]

    assert majority() == 0
    written = (work / "exp/references/fitted.json").stat().st_mtime_ns
    assert majority() == 0
    assert (work / "exp/references/fitted.json").stat().st_mtime_ns == written
    labels = read_labels(work / "data/text/train")
    write_lines(work / "data/text/train/utt2label", (f"{key} {1 - label}" for key, label in labels.items()))
    assert majority() == 1


def test_own_data_with_no_transcripts_has_no_figure_that_needs_them(tmp_path, no_plot_files):
    folders.write_sets(tmp_path, text=False, sets=SETS[:2])
    folders.write_system(tmp_path, "fbank", 1, sets=SETS[:2])
    write_report(Contents([SystemRow("fbank", "fbank")], SETS[:2], False, []), tmp_path, tmp_path / "out")
    results = json.loads((tmp_path / "out/results.json").read_text())
    assert (list(results["references"]), results["paper"]) == (["majority"], {})
    assert results["systems"]["fbank"]["test"]["unseen"] is results["audit"]["test"]["seen"] is None
    assert "resampling rows" in (tmp_path / "out/RESULTS.md").read_text()


@pytest.mark.parametrize("labels", ["train-000 1", "train-000 1\ntrain-001 0"])
def test_a_training_set_of_a_row_or_two_still_gives_every_reference(work, labels):
    write_lines(work / "data/text/train/utt2label", [labels])
    assert list(summarise(Contents([], SETS, False, []), work)["references"]) == [
        "majority",
        "lookup",
        "tfidf",
    ]


@pytest.mark.parametrize("rows", [[], [SystemRow("gold_db", "gold_db")]])
@pytest.mark.parametrize("labels", ["test-000 1", "test-001 0\ntest-020 0", "test-000 1\ntest-001 0"])
def test_a_test_set_of_a_row_or_two_still_gets_a_report(work, rows, labels, no_plot_files, few_resamples):
    write_lines(work / "data/text/test/utt2label", [labels])
    folders.write_system(work, "gold_db", 20)
    folders.write_probe(work, "probe", [1, 2])
    write_report(Contents(rows, SETS, False, [], ["probe"]), work, work / "out")
    assert "nan" not in (work / "out/RESULTS.md").read_text().lower().split()
    assert 'id="layers"' in (work / "out/report.html").read_text()


def test_the_report_reads_nothing_that_its_step_does_not_list(
    work, monkeypatch, no_plot_files, few_resamples
):
    monkeypatch.setattr(page, "as_svg", lambda _: "")
    contents = folders.write_everything(work)
    listed, opened = set(contents.files(Layout(work))), set()
    real = type(work).open
    monkeypatch.setattr(type(work), "open", lambda path, *a, **k: opened.add(path) or real(path, *a, **k))
    write_report(contents, work, work / "exp/report")
    inside = {path for path in opened if path.is_relative_to(work) and not listed & {path, path.parent}}
    others = {
        str(path.relative_to(work)) for path in inside if "references" not in str(path.relative_to(work))
    }
    assert {name for name in others if not name.startswith("exp/report/")} == {
        "log/commands",
        "dump/test/audio.ark",
    }


def test_with_no_set_called_test_each_test_set_has_its_own_name_and_column(
    work, no_plot_files, few_resamples
):
    sets = ["dev", "eval_german", "test_calls"]
    (work / "data/text/test").rename(work / "data/text/test_calls")
    (work / "data/text/test_trigger").rename(work / "data/text/eval_german")
    folders.write_system(work, "w2v", 2, sets=sets)
    for layer in (0, 1):
        folders.write_system(work, "probe", 1, sets=["dev", "test_calls"], file=f"scores.{layer}")
    write_json(work / "exp/probe/layers.json", {"format": 1, "layers": [0, 1]})
    write_report(
        Contents([SystemRow("w2v", "w2v")], sets, False, [], ["probe"]), work, out := work / "report"
    )

    results = json.loads((out / "results.json").read_text())
    assert (results["test_set"], list(results["systems"]["w2v"])) == ("test_calls", sets)
    by_set = cells("\n".join(markdown(results)).split("\n\n")[2].splitlines())["w2v"]
    assert list(by_set) == ["System", "eval_german", "test_calls"]
    for name in sets[1:]:
        flagged = [float(score) > 0.5 for score in read_table(work / "exp/w2v" / name / "scores").values()]
        labels = list(read_labels(work / "data/text" / name).values())
        assert by_set[name].split()[0] == f"{f1_score(labels, flagged, labels=[0, 1], average='macro'):.3f}"
    assert all("german" in path.read_text() for path in out.glob("*.*"))
    assert "eval_german has one class" in (out / "report.html").read_text()


@pytest.mark.parametrize(("language", "unseen"), [("de", 0), ("en", 1)])
def test_a_number_is_the_same_word_as_it_is_in_the_profiles_language(tmp_path, language, unseen):
    for name, text in {"train": "drei Hunde", "dev": "nichts", "test": "3 Hunde"}.items():
        write_lines(tmp_path / "data/text" / name / "utt2label", ["a 1"])
        write_lines(tmp_path / "data/text" / name / "text", [f"a {text}"])
    results = summarise(Contents([], ["dev", "test"], False, [], language=language), tmp_path)
    assert results["references"]["majority"]["test"]["unseen"]["n"] == unseen


def test_held_out_audio_that_is_in_train_is_counted_and_is_a_finding(work, no_plots, few_resamples):
    sounds = {"train": "abc", "dev": "de", "test": "fab", "test_trigger": "a"}
    for name, checksums in sounds.items():
        rows = zip(read_labels(work / "data/text" / name), checksums, strict=False)
        write_lines(work / "dump" / name / "index", (f"{key} 1 a.ark 0 1 {each}" for key, each in rows))
    write_report(Contents([], SETS, False, []), work, work / "out")
    results = json.loads((work / "out/results.json").read_text())
    assert [results["audit"][name]["audio_seen"] for name in SETS] == [0, 2, 1]
    said = [finding for finding in results["findings"] if "same audio" in finding]
    assert said == ["2 of the 60 rows of test have the same audio as one of train."]


def test_the_printed_table_is_the_reports_and_loads_nothing_heavy(work, few_resamples):
    contents = folders.write_everything(work)
    lines = list(markdown(summarise(contents, work)))
    assert lines == list(markdown(collect_all(Benchmark(contents, work))))
    assert "- ls_db is wav2vec 2.0 BASE + BERT." in lines
    program = (
        "import pathlib, sys; from detoxy.report import contents, summary, tables;"
        "rows = [contents.SystemRow('ls_db', 'ls_db', 'asr_ls')];"
        f"results = summary.summarise(contents.Contents(rows, {SETS}, False, []), pathlib.Path(sys.argv[1]));"
        "list(tables.markdown(results)); print(*sys.modules)"
    )
    loaded = subprocess.check_output([sys.executable, "-c", program, work], cwd=ROOT, text=True).split()
    assert {"torch", "sklearn", "scipy", "matplotlib", "jinja2", "jiwer", "pyarrow", "av"}.isdisjoint(loaded)


def test_the_papers_figures_are_not_set_beside_other_data(work):
    ids = read_labels(work / "data/text/test")
    write_lines(work / "data/text/test/utt2corpus", (f"{key} convabuse" for key in ids))
    folders.write_system(work, "gold_db", 1)
    assert summarise(Contents([SystemRow("gold_db", "gold_db")], SETS, False, []), work)["paper"] == {}


def test_latex_has_titles_under_their_kinds_and_the_best_in_bold(work, few_resamples):
    rows = [
        SystemRow("new", "new", models=["Mine & yours"]),
        SystemRow("gold_x", "gold_x", models=["Reference transcript", "X"]),
        SystemRow("old", "old", models=["Theirs"]),
        SystemRow("other", "other", models=["Theirs"]),
    ]
    for row, skill in zip(rows, (2, 20, 0, -2), strict=True):
        folders.write_system(work, row.name, skill)
    lines = [
        line.split(" & ")
        for line in results_latex(everything(work, rows))
        if line.startswith((r"\quad", r"\multi"))
    ]
    names = [line[0].removeprefix(r"\quad ") for line in lines]
    assert "reference transcript" in names[0] and "End-to-end" in names[2] and "References" in names[6]
    assert [names[1], *names[3:6]] == [
        "Reference transcript + X",
        r"Mine \& yours",
        "Theirs (old)",
        "Theirs (other)",
    ]
    # On Test, and in Test-T's false positives, where the lowest is best.
    assert lines[1][2] == r"\textbf{1.000}" and lines[1][5] == r"\textbf{0.000}"
    assert [lines[at][2].partition("0.")[0] for at in (3, 4, 5)] == [r"\underline{", "", ""]
    assert not any("textbf" in cell for line in lines[2:] for cell in line)
