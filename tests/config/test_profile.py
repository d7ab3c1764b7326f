import pytest

from detoxy.config.profile import SHIPPED, load_profile
from detoxy.config.schema import Resources, Training
from detoxy.errors import UserError

MINI = SHIPPED / "mini.yaml"


def written(folder, text, name="mine.yaml"):
    (folder / name).write_text(text)
    return folder / name


def test_layers_apply_in_order_and_paths_start_from_their_own_file(tmp_path):
    written(tmp_path, "config: classifier/w2v_l9.yaml\ntraining: {batch_size: 3, patience: 7}", "net.yaml")
    path = written(
        tmp_path,
        "extends: mini\nasr: {cv: null}\n"
        "e2e: {mine: {config: net.yaml, model: ./weights, training: {batch_size: 4, learning_rate: 2e-5}}}",
    )
    profile = load_profile(
        path, "e2e.mine.training.learning_rate=3e-6 'labels.further=my tables'", tmp_path / "here"
    )
    mine = profile.e2e["mine"]
    assert (mine.layer, mine.training.patience, mine.training.batch_size) == (9, 7, 4)
    assert mine.training.learning_rate == 3e-6
    assert mine.model == str(tmp_path / "weights")
    assert profile.labels.tables == SHIPPED.parent / "mini"
    assert profile.labels.further == [tmp_path / "here" / "my tables"]
    assert list(profile.asr) == ["ls", "swbd", "toy"]


def test_a_star_changes_every_entry_and_fairseqs_keys_pass_through():
    profile = load_profile(MINI, "e2e.*.training.max_epochs=1 pretrain.tiny.fairseq.optimization.lr=[1e-3]")
    assert {system.training.max_epochs for system in profile.e2e.values()} == {1}
    assert profile.pretrain["tiny"].fairseq["optimization"]["lr"] == [0.001]


def test_changing_one_resource_keeps_the_gpu():
    resources = load_profile(SHIPPED / "voiced.yaml", "e2e.w2v.resources.memory_gb=9").e2e["w2v"].resources
    assert resources == Resources(threads=4, memory_gb=9, gpu=True)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("e2e: {a: {training: {batchsize: 1}}}", r"mine.yaml: e2e.a.training.batchsize .* 'batch_size'"),
        ("e2e: {a: {layer: nine}}", r"mine.yaml: e2e.a.layer is 'nine'; expected a whole number"),
        ("e2e: {a: {layer: 0}}", "at least 1"),
        ("e2e: {a: {config: classifier/w2v9.yaml}}", "names no file; did you mean"),
        ("asr: {a: {units: letters}}", "asr.a.model is missing"),
        ("precision: fp32\nprecision: bf16", "'precision' is given twice"),
        ("precision: [", "not valid YAML"),
        ("extends: minni", "did you mean 'mini'"),
        ("- a list", "expected keys and values"),
    ],
)
def test_a_mistake_in_a_file_is_named(tmp_path, text, message):
    with pytest.raises(UserError, match=message):
        load_profile(written(tmp_path, text))


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ("e2e.w2v_19.layer=3", "no e2e.w2v_19; did you mean 'w2v_l9'"),
        ("precison=fp32", "--overrides: precison .* 'precision'"),
        ("precision fp32", "key=value"),
        ("precision='fp32", "No closing quotation"),
    ],
)
def test_a_mistake_in_the_overrides_is_named(overrides, message):
    with pytest.raises(UserError, match=message):
        load_profile(MINI, overrides)


def test_profiles_that_extend_each_other_are_refused(tmp_path):
    written(tmp_path, "extends: mine", "other.yaml")
    with pytest.raises(UserError, match="extends itself"):
        load_profile(written(tmp_path, "extends: other"))


def test_the_paper_profile_trains_every_classifier_as_the_paper_says():
    profile = load_profile(SHIPPED / "paper.yaml")
    paper = Training(1e-4, None, 0, batch_size=8, max_epochs=100, patience=5, schedule="constant", warmup=0)
    assert [each.training for each in (*profile.e2e.values(), *profile.text.values())] == [paper] * 6
    assert not any(each.standardise for each in profile.e2e.values())
    assert {each.model for each in profile.asr.values()} == {"pretrain_large"}
