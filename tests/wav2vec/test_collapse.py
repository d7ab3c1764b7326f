import pytest
import torch

from detoxy.errors import UserError
from detoxy.wav2vec import pretrain, resumable
from detoxy.wav2vec.collapse import count_collapsed
from detoxy.wav2vec.settings import RunOptions, build_config
from tests.wav2vec.sets import brief_pretraining, pretraining

# From logs that users of fairseq have published: a healthy run in its warm-up, and one whose CNN has died.
EARLY = {"code_perplexity": 17.822, "prob_perplexity": 17.892, "loss": 3.801, "loss_0": 3.629}
DEAD = {"code_perplexity": 353.274, "prob_perplexity": 639.979, "loss": 6.658, "loss_0": 6.658}
ONE_CODE = EARLY | {"code_perplexity": 2.0, "prob_perplexity": 2.0}


def follow(updates, size="large"):
    config, count = build_config(pretraining(size).fairseq, RunOptions(), pretrain._DECIDED), 0
    for metrics in updates:
        count = count_collapsed(config, metrics, count)
    return count


@pytest.mark.parametrize("metrics", [EARLY, DEAD | {"prob_perplexity": 400}, DEAD | {"loss_0": 2.0}])
def test_a_healthy_update_ends_a_dip(metrics):
    assert follow([*[ONE_CODE] * 999, metrics, ONE_CODE]) == 1


@pytest.mark.parametrize(("metrics", "symptom"), [(ONE_CODE, "1.0 of its 320 codes"), (DEAD, "at random")])
def test_a_thousand_updates_of_a_collapse_stop_large(metrics, symptom):
    with pytest.raises(UserError, match=f"{symptom}.* last 1000 updates; .*lr below 0.0003"):
        follow([metrics] * 1000)


def test_a_toy_may_use_few_codes():
    """As it does now and then on telephone calls."""
    assert follow([EARLY | {"code_perplexity": 3.3}] * 300, "tiny") == 0


def test_a_collapsed_run_stops_and_resuming_does_not_start_the_count_again(work, out, monkeypatch):
    def one_code(model, task):
        with torch.no_grad():
            model.quantizer.weight_proj.bias[:: model.quantizer.num_vars] = 1e3

    monkeypatch.setattr(pretrain, "start_as_filterbank", one_code)
    monkeypatch.setattr(resumable, "SECONDS_BETWEEN_SAVES", 0)
    settings = brief_pretraining(300, criterion={"log_keys": []}, task={"max_sample_size": 8000})
    for _ in range(2):
        with pytest.raises(UserError, match=r"collapsed: only 1\.0 of its 32 codes"):
            pretrain.pretrain(settings, work / "dump", out, None, RunOptions())
        last = torch.load(out / "checkpoints" / "checkpoint_last.pt")
        assert last["optimizer_history"][-1]["num_updates"] == 29
    assert not (out / "model").exists()
