"""Text models on several sets with different categories, trained whole or as an adapter."""

import shutil
from dataclasses import replace

import peft
import pytest
import torch
import transformers

from detoxy.config.schema import Adapter, TextModel, Training
from detoxy.datadir.categories import read_categories
from detoxy.errors import UserError
from detoxy.evaluation.scores import read_scores
from detoxy.export.writing import copy_model
from detoxy.files import write_lines
from detoxy.models.device import choose_device
from detoxy.models.text import load_text_classifier
from detoxy.models.text_scorer import TextScorer
from detoxy.training.cascade import score_cascade, train_text
from detoxy.training.sentences import TextSet
from tests import toys

FP32 = choose_device("fp32", 0)
TRAINING = Training(0.003, 0.03, max_epochs=40, patience=40, batch_size=16, schedule="linear", dropout=0)
# Each row's text, label and categories. The sets disagree on the last.
SETS = {
    "chat": [
        ("you idiot", 1, "insult=1"),
        ("my friend", 0, "insult=0"),
        ("an idiot", 1, "insult=0.6"),
        ("are", 1, ""),
    ],
    "posts": [("x x", 1, "kind:hate=1 kind:none=0"), ("y y", 0, "kind:hate=0 kind:none=1"), ("are", 0, "")],
}


def write_set(folder, rows):
    for column, name in enumerate(("text", "utt2label", "utt2categories")):
        write_lines(
            folder / name, (f"u{at} {row[column]}" for at, row in enumerate(rows) if row[column] != "")
        )
    return folder


def train(work, base, adapter):
    chat, posts = (write_set(work / "data" / name, rows) for name, rows in SETS.items())
    dev = write_set(work / "data" / "dev", [row for rows in SETS.values() for row in rows[:-1]])
    config = TextModel(str(base), "labelled", adapter=adapter, training=TRAINING)
    train_text(config, [TextSet(chat, dev, 3), TextSet(posts, None)], base, work / "exp", 1, FP32)
    return work / "exp" / "model"


@pytest.fixture(scope="module")
def adapted(tmp_path_factory):
    work = tmp_path_factory.mktemp("adapted") / "work"
    toys.bert(work / "base")
    return train(work, work / "base", Adapter(rank=4))


def scores(folder):
    return TextScorer(load_text_classifier(folder), FP32)(["you idiot", "y y"])


@pytest.mark.parametrize("whole", [False, True])
def test_each_sets_categories_are_learnt_with_its_weight_and_stage_6_writes_them(adapted, tmp_path, whole):
    work = adapted.parents[1]
    model = train(tmp_path, work / "base", None) if whole else adapted
    score_cascade(model, work / "data", list(SETS), tmp_path, FP32)
    chat, posts = (list(read_categories(tmp_path / name / "categories").values()) for name in SETS)
    assert [row["insult"] for row in chat[:3]] == pytest.approx([1, 0, 0.6], abs=0.15)
    assert [row["kind:hate"] for row in posts[:2]] == pytest.approx([1, 0], abs=0.15)
    assert [row["kind:hate"] + row["kind:none"] for row in chat] == pytest.approx([1] * 4)
    # Three votes against one.
    assert list(read_scores(tmp_path / "chat/scores").values()) == pytest.approx([1, 0, 1, 0.75], abs=0.12)


def test_an_adapter_is_small_and_is_merged_as_peft_applies_it(adapted):
    base = adapted.parents[1] / "base"
    stored = sum(path.stat().st_size for path in adapted.iterdir())
    assert stored < (base / "model.safetensors").stat().st_size / 10
    model, ids = load_text_classifier(adapted).eval(), torch.tensor([[2, 7, 5, 3]])
    stock = transformers.AutoModel.from_pretrained(base)
    before = stock(ids).last_hidden_state
    after = peft.PeftModel.from_pretrained(stock, adapted).eval()(ids).last_hidden_state
    torch.testing.assert_close(model.body(ids).last_hidden_state, after, atol=1e-4, rtol=0)
    assert (after - before).abs().max() > 0.1


def test_an_adapter_finds_its_base_by_name_or_beside_it_and_refuses_another(adapted, tmp_path):
    work, expected = adapted.parents[1], scores(adapted)
    assert (scores(shutil.copytree(adapted, tmp_path / "alone")) == expected).all()
    moved = work.rename(tmp_path / "moved")
    try:
        assert (scores(moved / "exp/model") == expected).all()
    finally:
        moved.rename(work)
    changed = shutil.copytree(work, tmp_path / "changed")
    toys.bert(changed / "base", max_position_embeddings=513)
    with pytest.raises(UserError, match="trained on other weights"):
        load_text_classifier(changed / "exp/model")


def test_an_exported_adapter_needs_no_base(adapted, tmp_path):
    work = shutil.copytree(adapted.parents[1], tmp_path / "work")
    copy_model(work / "exp/model", tmp_path / "text")
    shutil.rmtree(work)
    assert not any(str(tmp_path.parent) in path.read_text() for path in (tmp_path / "text").glob("*.json"))
    assert (scores(tmp_path / "text") == scores(adapted)).all()


def test_an_adapter_needs_no_pooler_in_its_base(tmp_path):
    toys.roberta(tmp_path / "base")
    data = write_set(tmp_path / "data", SETS["chat"])
    config = TextModel("base", "labelled", adapter=Adapter(), training=replace(TRAINING, max_epochs=2))
    train_text(config, [TextSet(data, data)], tmp_path / "base", tmp_path, 1, FP32)
    assert (scores(tmp_path / "model") == scores(tmp_path / "model")).all()
