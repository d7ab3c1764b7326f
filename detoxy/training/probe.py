"""A linear classifier on each layer of a frozen encoder."""

from pathlib import Path

import torch

from detoxy.config.schema import Probe
from detoxy.evaluation.scores import write_scores
from detoxy.files import write_json
from detoxy.models.classifier import VectorClassifier
from detoxy.models.device import choose_device
from detoxy.models.encoder import count_layers
from detoxy.training.means import Means, fit_head
from detoxy.training.targets import categories_in, read_targets

FORMAT = 1


def probe_layers(config: Probe, model: Path, means: Means, sets: list[str], out: Path, seed: int) -> None:
    """Write `out`/<set>/scores.<layer>. Layer 0 is the input of the first transformer block."""
    layers = range(count_layers(model) + 1)
    width, categories = means.width(len(layers)), categories_in([means.layout.data("train")])
    device = choose_device("fp32", 0)
    for layer in layers:
        if (out / sets[-1] / f"scores.{layer}").exists():
            continue
        vectors = {name: means.read(name, layer, width) for name in ("train", *sets)}
        train, dev = (
            (vectors[name][1], read_targets(means.layout.data(name), vectors[name][0], categories))
            for name in ("train", "dev")
        )
        head = VectorClassifier(width, categories)
        fit_head(head, train, dev, config.standardise, config.training, device, out / f"layer{layer}", seed)
        for name in sets:
            ids, rows = vectors[name]
            with torch.no_grad():
                write_scores(
                    out / name / f"scores.{layer}", ids, head.probabilities(list(rows))[:, 0].tolist()
                )
    write_json(out / "layers.json", {"format": FORMAT, "layers": list(layers)})
