"""Noticing that the quantizer gives pre-training nothing more to learn. A run does not recover from that."""

import math
from collections.abc import Mapping
from typing import Any

from detoxy.errors import UserError

# What the criterion must report.
LOG_KEYS = ("prob_perplexity", "code_perplexity")
# In each codebook. Healthy runs of BASE dip to about nine of 320 in the warm-up.
_FEWEST_CODES = 2.5
# A small codebook is held to one code and this share of its codes: a toy's batch has a few seconds of audio.
_LEAST_SHARE = 0.005
# A tenth of a run's updates, within these limits, so that a passing dip stops nothing.
_LEAST_PATIENCE, _MOST_PATIENCE = 30, 1000


def _symptom(model: Any, metrics: Mapping[str, float]) -> str | None:
    groups, codes = model.latent_groups, model.latent_vars
    if (used := metrics["code_perplexity"] / groups) < min(_FEWEST_CODES, 1 + codes * _LEAST_SHARE):
        return f"only {used:.1f} of its {codes} codes are in use"
    chance = math.log2(1 + model.num_negatives + model.cross_sample_negatives + model.codebook_negatives)
    uniform = metrics["prob_perplexity"] > 0.995 * groups * codes
    if uniform and metrics.get("loss_0", metrics["loss"]) > 0.99 * chance:
        return "its codes are drawn at random, whatever the audio"
    return None


def count_collapsed(config: Any, metrics: Mapping[str, float], before: int) -> int:
    """The updates in a row that show a collapse, up to the one with these `metrics`. Too many end the run."""
    if not (symptom := _symptom(config.model, metrics)):
        return 0
    tenth = config.optimization.max_update // 10 if config.optimization.max_update > 0 else _MOST_PATIENCE
    if before + 1 >= min(max(tenth, _LEAST_PATIENCE), _MOST_PATIENCE):
        raise UserError(
            f"the codebook has collapsed: {symptom}, as in each of the last {before + 1} updates; "
            f"start again with fairseq.optimization.lr below {config.optimization.lr[0]:g}, "
            "and check that the audio is speech"
        )
    return before + 1
