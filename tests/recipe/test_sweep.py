"""--sweep, and the estimates of --dry-run."""

from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from detoxy.config.profile import ROOT, SHIPPED
from detoxy.config.schema import Cluster
from detoxy.errors import UserError
from detoxy.files import write_lines
from detoxy.recipe import scripts
from detoxy.recipe.jobs import launcher_for
from detoxy.recipe.preview import preview
from detoxy.recipe.request import NAME, Request
from detoxy.recipe.run import Run
from detoxy.recipe.sweep import Sweep
from local.shared.results import system_to_export

PATIENCE = "e2e.w2v.training.patience"


@pytest.fixture
def asked(tmp_path):
    return Request("./run.sh", ROOT, SHIPPED.parent, "pretrained", tmp_path, systems="w2v", ngpu=0)


def shown(run, capsys):
    """What stage 6 prints, and the run's progress, once every step is done."""
    run = Run(run.request, done=[step.name for step in run.chosen])
    (line,) = (each for each in run.plan.lines if each.script.stem == "print_sweep")
    scripts.ask(line, "show", progress := run.progress(line))
    return capsys.readouterr().out, progress


def test_each_value_and_seed_is_trained_once_by_the_same_line(asked):
    run = Run(replace(asked, sweep=f"{PATIENCE}=2, 5,9,+9,", seed="1,2"))
    trained = [step for step in run.chosen if step.name.startswith("train_")]
    assert {step.name: (step.settings.training.patience, step.arguments[-3]) for step in trained} == {
        "train_w2v": (5, 1),
        "train_w2v_seed2": (5, 2),
        "train_w2v_patience_2": (2, 1),
        "train_w2v_seed2_patience_2": (2, 2),
        "train_w2v_patience_9": (9, 1),
        "train_w2v_seed2_patience_9": (9, 2),
    }
    assert len({step.line for step in trained}) == 1
    assert not any({step.name for step in trained} & set(run.plan.needs[step.name]) for step in trained)


def test_the_best_mean_on_dev_is_picked_and_exported_whatever_test_says(asked, capsys):
    run = Run(replace(asked, sweep=f"{PATIENCE}=2,9", seed="1,2", stop_stage=6))
    right, half, wrong = ["a 0.1", "b 0.9"], ["a 0.6", "b 0.9"], ["a 0.9", "b 0.1"]
    write_lines(run.layout.text("dev") / "utt2label", ["a 0", "b 1"])
    # By its first seed alone, and on test, 2 would win.
    for tag, seeds in {"": (half, half), "_patience_2": (right, wrong), "_patience_9": (half, right)}.items():
        for name, scores in zip(("w2v", "w2v_seed2"), seeds, strict=True):
            write_lines(run.layout.scores(name + tag, "dev"), scores)
            write_lines(run.layout.scores(name + tag, "test"), right if tag == "_patience_2" else wrong)
    printed, progress = shown(run, capsys)
    assert "| the profile's | 0.333 ± 0.000 | 1.000 ± 0.000 | 2 | w2v |" in printed
    assert "| 9 | 0.667 ± 0.471 | 1.000 ± 0.000 | 2 | w2v_patience_9 |" in printed
    assert f"Best on dev for w2v: {PATIENCE}=9\n" in printed
    assert run.layout.sweep(PATIENCE).read_text() == printed
    assert system_to_export(progress).row.name == "w2v_patience_9"


def test_a_recogniser_is_picked_by_its_wer_on_dev(asked, capsys):
    run = Run(
        replace(
            asked, profile="paper", systems="asr_ls", sweep="asr.ls.units=letters,sentencepiece", stop_stage=6
        )
    )
    for name, (dev, test) in {"asr_ls": (30, 1), "asr_ls_units_sentencepiece": (20, 90)}.items():
        write_lines(run.layout.word_errors(name), ["heading", f"dev\t100\t{dev}\t", f"test\t100\t{test}\t"])
    printed, _ = shown(run, capsys)
    assert "| letters | 0.300 |" in printed and "asr_ls: asr.ls.units=sentencepiece" in printed


@pytest.mark.parametrize(
    ("sweep", "message"),
    [
        (PATIENCE, "expected one key"),
        (f"{PATIENCE}=1,2 e2e.w2v.layer=1,2", "expected one key"),
        (f"{PATIENCE}=1,many", "--sweep: .* expected a whole number"),
        ("e2e.w2v.training.patiense=1,2", "did you mean 'patience'"),
        (f"{PATIENCE}=5", "no value of .* changes an experiment"),
        ("e2e.fbank.training.patience=1,2", "none of the chosen systems"),
        ("labels.seed=1,2", "another --workdir"),
    ],
)
def test_a_sweep_that_cannot_work_is_refused(asked, sweep, message):
    with pytest.raises(UserError, match=message):
        raise UserError(Run(replace(asked, sweep=sweep)).problems())


def test_a_value_may_be_a_list():
    assert Sweep.parse("a.lr=[1e-3],[1, 2],{b: 1, c: 2}").values == ["[1e-3]", "[1, 2]", "{b: 1, c: 2}"]


@given(st.sets(st.text("ab/_ .-é1", min_size=1, max_size=40)))
def test_each_value_gets_a_valid_tag_of_its_own(values):
    tags = {Sweep("e2e.w2v.model", []).tag(value) for value in values}
    assert len(tags) == len(values) and all(map(NAME.fullmatch, tags))


def previewed(request, cmd="utils/run.pl"):
    lines = list(preview(Run(request), launcher_for(cmd, request, Cluster(ngpu=8))))
    return {words[1]: words for words in map(str.split, lines) if words[0].isdigit()}, "\n".join(lines)


def test_a_dry_run_gives_memory_time_and_the_size_of_each_model(asked):
    write_lines(asked.workdir / "mine.pt", ["x" * 29_999_999])
    changes = f"asr.cv.model={asked.workdir}/mine.pt asr.swbd.model=someone/unknown"
    rows, printed = previewed(replace(asked, systems="", overrides=changes))
    sizes = {name.rpartition("--")[2]: words[7] for name, words in rows.items() if name.startswith("model_")}
    # LARGE has 315 million weights of four bytes, BASE 95 and whisper-base 73.
    expected = {"wav2vec2-large-960h": "1.26", "wav2vec2-base": "0.38", "whisper-base.en": "0.29"}
    assert sizes.items() >= (expected | {"mine.pt": "0.03", "unknown": "?"}).items()
    assert rows["train_w2v"][6] == "16" and "rough time" in printed and "Time: roughly" in printed
    assert [name for name, words in rows.items() if words[8] == "?"] == []


def test_large_is_hopeless_without_a_gpu_and_takes_about_its_published_time_with_them(asked):
    large = replace(asked, profile="paper", systems="pretrain_large")
    assert (
        "train_pretrain_large is meant for GPUs, and with no GPU it would take roughly" in previewed(large)[1]
    )
    rows, printed = previewed(replace(large, ngpu=8, nodes=16), "utils/slurm.pl")
    # Baevski et al. took 5.2 days on 128 V100s.
    days, unit = rows["train_pretrain_large"][8:10]
    assert unit == "days" and 5.2 / 2 < float(days) < 5.2 * 2 and "no GPU" not in printed
    assert "Every GPU is counted as a V100" in printed and "V100" not in previewed(large)[1]
