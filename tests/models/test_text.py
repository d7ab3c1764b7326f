import numpy as np
import pytest
import torch
import transformers
from hypothesis import given
from hypothesis import strategies as st

from detoxy.errors import UserError
from detoxy.models.device import choose_device
from detoxy.models.hub import locate
from detoxy.models.text import load_text_classifier
from detoxy.models.text_scorer import TextScorer, sentences, worst
from tests import toys

FP32 = choose_device("fp32", 0)


def score(folder, *texts):
    return TextScorer(load_text_classifier(folder), FP32)(texts)[:, 0].tolist()


def published(folder, labels, **settings):
    model = toys.bert(
        folder, transformers.BertForSequenceClassification, id2label=dict(enumerate(labels)), **settings
    )
    return model(
        **transformers.AutoTokenizer.from_pretrained(folder)("you idiot", return_tensors="pt")
    ).logits[0]


@pytest.mark.parametrize("problem_type", ["multi_label_classification", None])
def test_a_multi_label_model_is_read_through_a_sigmoid(tmp_path, problem_type):
    logits = published(tmp_path, ["insult", "Toxic", "threat"], problem_type=problem_type)
    assert score(tmp_path, "you idiot") == pytest.approx([torch.sigmoid(logits[1]).item()], abs=1e-5)


def test_a_two_class_model_is_read_through_a_softmax(tmp_path):
    logits = published(tmp_path, ["toxic", "neutral"])
    assert score(tmp_path, "you idiot") == pytest.approx([torch.softmax(logits, 0)[0].item()], abs=1e-5)


def test_a_model_of_something_else_is_refused(tmp_path):
    published(tmp_path, ["negative", "positive"])
    with pytest.raises(UserError, match="no output called toxic"):
        load_text_classifier(tmp_path)


def test_a_model_with_no_head_is_refused(tmp_path):
    toys.bert(tmp_path)
    with pytest.raises(UserError, match="no trained classifier"):
        load_text_classifier(tmp_path)


def test_a_text_does_not_depend_on_its_batch_mates(tmp_path):
    published(tmp_path, ["neutral", "toxic"])
    texts = ["you are my friend " * 9, "", "you idiot", "an idiot", "you idiot"]
    assert score(tmp_path, *texts) == pytest.approx([score(tmp_path, text)[0] for text in texts], abs=1e-4)


@pytest.mark.slow
def test_toxic_bert_finds_an_insult_even_past_its_first_window():
    filler = "the train leaves at nine " * 104
    insult = "you are a stupid idiot"
    plain, toxic, long_plain, long_toxic = score(
        locate("unitary/toxic-bert"), "the train leaves at nine", insult, filler, filler + insult
    )
    assert max(plain, long_plain) < 0.05
    assert min(toxic, long_toxic) > 0.5


def test_a_model_with_no_tokeniser_is_refused(tmp_path):
    published(tmp_path, ["neutral", "toxic"])
    for path in [*tmp_path.glob("tokenizer*"), *tmp_path.glob("vocab*")]:
        path.unlink()
    with pytest.raises(UserError, match="no tokeniser"):
        load_text_classifier(tmp_path)


def test_bf16_sees_few_shapes_since_each_costs_memory(tmp_path):
    published(tmp_path, ["neutral", "toxic"])
    model, widths = load_text_classifier(tmp_path), set()
    model.body.bert.embeddings.register_forward_hook(lambda _, __, output: widths.add(output.shape[1]))
    for words in range(1, 14):
        TextScorer(model, choose_device("bf16", 0))(["you " * words])
    assert widths == {4, 8, 12, 16}


def test_sentences_end_at_stops_but_not_at_titles_or_hesitations():
    assert sentences("Mr. Lee paid 2.50. You are... late! Why?") == [
        "Mr. Lee paid 2.50.",
        "You are... late!",
        "Why?",
    ]


@given(st.lists(st.tuples(*[st.floats(0, 1)] * 3), min_size=1, max_size=5))
def test_a_whole_is_as_bad_as_its_parts_and_of_the_class_of_the_most_toxic(parts):
    rows = np.array([[toxic, hate, 1 - hate, threat] for toxic, hate, threat in parts])
    toxic, hate, _ = max(parts, key=lambda part: part[0])
    whole = worst(rows, ["kind:hate", "kind:neither", "threat"])
    assert whole.tolist() == [toxic, hate, 1 - hate, max(part[2] for part in parts)]
