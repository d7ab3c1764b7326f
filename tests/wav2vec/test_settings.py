import hashlib
import json
from pathlib import Path

import fairseq
import pytest
from omegaconf import OmegaConf

from detoxy.config.profile import SHIPPED, load_profile
from detoxy.config.typed import parse_yaml
from detoxy.errors import UserError
from detoxy.wav2vec import ctc, pretrain
from detoxy.wav2vec.settings import RunOptions, build_config
from tests.wav2vec.sets import fine_tuning, pretraining

EXAMPLES = Path(fairseq.__file__).parent / "examples" / "wav2vec" / "config"


def configure(size="tiny", run=None, **tree):
    return build_config(pretraining(size, **tree).fairseq, run or RunOptions(), pretrain._DECIDED)


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        ("base", "pretraining/wav2vec2_base_librispeech"),
        ("large", "pretraining/wav2vec2_large_librivox"),
        ("large_fairseq", "pretraining/wav2vec2_large_librivox"),
        ("base_100h", "finetuning/base_100h"),
        ("base_960h", "finetuning/base_960h"),
        ("large_100h", "finetuning/vox_100h"),
        ("large_960h", "finetuning/vox_960h"),
    ],
)
def test_hyperparameters_are_those_that_come_with_fairseq(ours, theirs):
    example = parse_yaml((EXAMPLES / f"{theirs}.yaml").read_bytes(), theirs)
    run = RunOptions(ngpu=1)
    if ours == "large":
        # The wav2vec 2.0 paper, section 4.2, whose batches are limited by their samples alone.
        example["optimization"] |= {"lr": [3e-4], "max_update": 600_000}
        example["lr_scheduler"]["warmup_updates"] = 600_000 * 8 // 100
        del example["dataset"]["batch_size"]
    # The recipe chooses the paths and names, and its manifests hold no clip that is too long.
    for key in ("data", "labels", "w2v_path", "valid_subset", "skip_invalid_size_inputs_valid_test"):
        for section in example.values():
            section.pop(key, None)
    example["optimizer"]["adam_betas"] = parse_yaml(f"[{example['optimizer']['adam_betas'][1:-1]}]", theirs)
    if theirs.startswith("finetuning"):
        # This comes from the encoder.
        del example["task"]["normalize"]
        tree, decided = fine_tuning(ours).fairseq, ctc._decided(fine_tuning(ours))
    else:
        tree, decided = pretraining(ours).fairseq, pretrain._DECIDED
    expected = OmegaConf.to_container(build_config(example, run, decided))
    assert OmegaConf.to_container(build_config(tree, run, decided)) == expected


def test_fairseqs_large_is_to_the_letter_what_work_folders_of_release_0_1_0_record():
    profile = load_profile(SHIPPED / "paper.yaml", "pretrain.large.config=pretrain/large_fairseq.yaml")
    tree = json.dumps(profile.pretrain["large"].fairseq, sort_keys=True)
    assert hashlib.sha256(tree.encode()).hexdigest()[:16] == "29875d0b3740ed2d"


@pytest.mark.parametrize(
    ("ngpu", "precision", "expected"),
    [(0, "auto", []), (2, "auto", ["fp16"]), (2, "fp32", []), (2, "bf16", ["bf16"])],
)
def test_precision(ngpu, precision, expected):
    common = configure(run=RunOptions(1, ngpu, precision)).common
    assert [name for name in ("fp16", "bf16") if common[name]] == expected


@pytest.mark.parametrize(
    ("tree", "message"),
    [
        ({"optimisation": {"lr": 1}}, "fairseq.optimisation is not a known key; did you mean 'optimization'"),
        ({"max_update": 5}, "did you mean 'optimization.max_update'"),
        ({"model": {"encoder_layer": 2}}, "model.encoder_layer is not .* did you mean 'encoder_layers'"),
        ({"optimizer": {"_name": "adamm"}}, "did you mean 'adam'"),
        ({"optimization": {"max_update": "many"}}, "optimization.max_update is 'many'"),
        ({"optimization": {"max_update": 0}}, "would never end"),
        ({"checkpoint": {"save_dir": "elsewhere"}}, "checkpoint.save_dir is set by the recipe"),
        ({"dataset": 3}, "expected keys and values"),
    ],
)
def test_a_mistake_gets_one_line(tree, message):
    with pytest.raises(UserError, match=message) as caught:
        configure(**tree)
    assert "\n" not in str(caught.value)


def test_one_rate_needs_no_brackets():
    assert configure(optimization={"lr": 0.25}).optimizer.lr == [0.25]
