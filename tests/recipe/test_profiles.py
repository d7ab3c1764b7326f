"""Stages 1 to 4 on real recordings, and the paper's profile on stand-in corpora."""

import csv
import shlex

import pytest

from detoxy.report.paper import PAPER
from tests import toys
from tests.corpora.standins import build_corpora
from tests.recipe.shell import results, run_sh, started, table

pytestmark = pytest.mark.slow

REAL = """
labels: {tables: labels}
speech:
  books: {corpus: librispeech, parts: [test-other]}
  crowd: {corpus: commonvoice}
  linda: {corpus: ljspeech}
pretrain:
  tiny:
    config: pretrain/tiny.yaml
    mix: {books: 1, crowd: 1, linda: 2}
    fairseq: {optimization: {max_update: 40}}
asr:
  ls:
    config: asr/tiny.yaml
    model: pretrain_tiny
    train: [books]
    units: sentencepiece
    fairseq: {optimization: {max_update: 20}}
"""


def test_the_tiny_model_is_pretrained_and_fine_tuned_on_real_recordings(shared_data, tmp_path):
    speech, work = shared_data / "speech", tmp_path / "work"
    lines = (speech / "LJSpeech-1.1" / "metadata.csv").read_text("utf-8").splitlines()
    (tmp_path / "labels").mkdir()
    for number, name in enumerate(("train", "valid", "test")):
        # The labels are made up: no classifier is trained.
        rows = [("LJ Speech", *line.split("|")[::2], at) for at, line in enumerate(lines[2 * number :][:2])]
        with (tmp_path / "labels" / f"{name}.csv").open("w", encoding="utf-8") as stream:
            csv.writer(stream).writerows([("Dataset", "FileName", "text", "label2a"), *rows])
    (tmp_path / "real.yaml").write_text(REAL)
    roots = dict.fromkeys(("LIBRISPEECH", "COMMONVOICE", "LJSPEECH"), speech)
    options = ["--profile", tmp_path / "real.yaml", "--workdir", work, "--systems", "asr_ls"]
    run_sh(*options, "--stage", 1, "--stop-stage", 4, **roots)

    clips = {name: len(table(work / "dump" / name / "index")) for name in ("books", "crowd", "linda")}
    # LJ Speech has 32, less the four of dev and test.
    assert clips == {"books": 100, "crowd": 100, "linda": 28}
    assert table(work / "exp/asr_ls/test/text").keys() == table(work / "data/test/text").keys()
    header, dev, _ = (line.split("\t") for line in (work / "exp/asr_ls/wer.tsv").read_text().splitlines())
    assert (header[:2], dev[0]) == (["set", "words"], "dev")
    assert int(dev[1]) > 20


def test_the_paper_profile_runs_through_with_only_sizes_and_counts_overridden(shared_data, tmp_path):
    corpora, labels = build_corpora(tmp_path, shared_data)
    toys.bert(tmp_path / "bert")
    sizes = {
        "conv_feature_layers": '"[(16, 10, 5)] + [(16, 3, 2)] * 4 + [(16, 2, 2)] * 2"',
        "encoder_embed_dim": 32,
        "encoder_ffn_embed_dim": 48,
        "encoder_attention_heads": 2,
        "final_dim": 16,
    }
    overrides = [
        *(f"pretrain.*.fairseq.model.{key}={value}" for key, value in sizes.items()),
        "pretrain.large.fairseq.model.encoder_layers=2",
        "pretrain.*.fairseq.optimization.max_update=2",
        "asr.*.fairseq.optimization.max_update=2",
        f"text.*.model={tmp_path / 'bert'}",
        "e2e.*.training.max_epochs=1",
        "text.*.training.max_epochs=1",
    ]
    work = tmp_path / "work"
    options = [
        "--profile",
        "paper",
        "--labels",
        labels,
        "--workdir",
        work,
        "--overrides",
        shlex.join(overrides),
    ]
    planned = run_sh(*options, "--dry-run", "true", **corpora).stdout
    ran = started(run_sh(*options, **corpora))

    assert ran == {line.split()[1] for line in planned.splitlines() if line.endswith("not run yet")}
    assert {"train_pretrain_base", "train_pretrain_large", "train_asr_swbd", "train_text_cc"} < ran
    assert "Disk: roughly" in planned
    systems = results(work)["systems"]
    assert list(systems) == list(PAPER)
    assert {(figures["test"]["n"], figures["test"]["missing"]) for figures in systems.values()} == {(22, 0)}
