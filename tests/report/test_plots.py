from dataclasses import replace
from itertools import combinations

import numpy as np
import pytest
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.text import Text
from sklearn.metrics import average_precision_score

from detoxy.datadir.directory import read_labels
from detoxy.evaluation.scores import read_scores
from detoxy.report import charts, plots
from detoxy.report.benchmark import Benchmark
from detoxy.report.contents import SystemRow
from detoxy.report.results import describe_probe
from detoxy.report.summary import summarise
from tests.report import folders


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    work = tmp_path_factory.mktemp("plots")
    folders.write_sets(work)
    contents = folders.write_everything(work)
    # Its points fall on those of ls_db.
    twin = SystemRow(
        "cv_db", "cv_db", "asr_cv", "text_db", models=["A recogniser with a very long name " * 2, "BERT"]
    )
    folders.write_system(work, "cv_db", 2, seed=1)
    folders.write_recogniser(work, "asr_cv", 0.2)
    benchmark = Benchmark(replace(contents, rows=[*contents.rows, twin]), work)
    return benchmark, summarise(benchmark.contents, work) | {
        "probes": {"probe": describe_probe(benchmark, "probe")}
    }


@pytest.fixture(autouse=True)
def style():
    with charts.styled():
        yield


def legend(plot):
    return [text.get_text() for text in plot.figure.legends[0].texts]


def test_each_layer_is_drawn_at_its_metric_with_its_interval(run):
    (axes,) = plots.layers("probe", run[1]).figure.axes
    test = run[1]["probes"]["probe"]["sets"]["test"]
    assert np.allclose(
        axes.lines[0].get_xydata(), [[at - 0.08, each["macro_f1"]] for at, each in enumerate(test)]
    )
    spans = [list(span[:, 1]) for span in axes.collections[0].get_segments()]
    assert spans == [each["intervals"]["macro_f1"] for each in test]


def test_the_chosen_systems_share_a_plot_and_each_curves_area_is_its_average_precision(run):
    benchmark, results = run
    chosen = Benchmark(replace(benchmark.contents, plotted=["w2v", "ls_db"]), benchmark.layout.root)
    plot = next(plots.curves(chosen, results, unseen=False))
    assert [name.partition(" (AP")[0] for name in legend(plot)] == [
        "wav2vec 2.0 BASE + BERT",
        "toy wav2vec 2.0",
    ]
    labels = read_labels(benchmark.layout.text("test"))
    for name, line in zip(("ls_db", "w2v"), plot.figure.axes[0].lines, strict=True):
        scores, (recall, precision) = read_scores(benchmark.layout.scores(name, "test")), line.get_data()
        expected = average_precision_score([labels[key] for key in scores], list(scores.values()))
        assert line.get_drawstyle() == "steps-pre"
        assert np.diff(recall) @ precision[1:] == pytest.approx(expected)


def test_by_default_the_best_on_dev_are_chosen_with_one_of_each_kind(tmp_path):
    folders.write_sets(tmp_path)
    skills = {"gold_a": -1, "bad": -3, "poor": -2} | {f"good{at}": 3 for at in range(6)}
    for name, skill in skills.items():
        folders.write_system(tmp_path, name, skill)
    contents = folders.Contents([SystemRow(name, name) for name in skills], folders.SETS, False, [])
    assert {each.name for each in plots.chosen(summarise(contents, tmp_path), [])} == skills.keys() - {
        "bad",
        "poor",
    }


def test_no_label_is_on_another_or_off_the_page_even_where_points_coincide(run):
    (wer,) = plots.against_wer(*run, unseen=False)
    assert legend(wer)[:3] == ["BERT", "Reference transcript", "wav2vec 2.0 BASE"]
    for plot in (wer, plots.overview(run[1])):
        figure, (axes,) = plot.figure, plot.figure.axes
        renderer = FigureCanvasAgg(figure).get_renderer()
        figure.draw_without_rendering()
        # matplotlib keeps labels for ticks beyond the ends of an axis, and does not draw them.
        beyond = {
            tick.label1
            for axis in (axes.xaxis, axes.yaxis)
            for tick in axis.get_major_ticks()
            if not min(axis.get_view_interval()) <= tick.get_loc() <= max(axis.get_view_interval())
        }
        texts = [
            each
            for each in figure.findobj(Text)
            if each.get_visible() and each.get_text() and each not in beyond
        ]
        boxes = [each.get_window_extent(renderer) for each in texts]
        assert not any(one.overlaps(other) for one, other in combinations(boxes, 2))
        assert all(figure.bbox.contains(*box.min) and figure.bbox.contains(*box.max) for box in boxes)
        # Each name fits its own band, however long its neighbours are.
        names = [each.get_window_extent(renderer) for each in axes.get_yticklabels()]
        assert max(box.height for box in names) < axes.bbox.height / len(names)
        assert min(each.get_fontsize() for each in texts) >= 8
