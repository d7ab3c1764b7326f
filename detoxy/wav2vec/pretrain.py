"""Stage 3: contrastive pre-training on a mix of sets."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from detoxy.config.schema import Pretrain
from detoxy.datadir.archive import stream_index
from detoxy.training.ranks import on_first_node
from detoxy.wav2vec import collapse
from detoxy.wav2vec.architecture import convolutions, count_frames, transformers_config
from detoxy.wav2vec.filterbank import start_as_filterbank
from detoxy.wav2vec.manifest import ManifestRow, write_manifests
from detoxy.wav2vec.settings import RunOptions, Tree, build_config
from detoxy.wav2vec.to_fairseq import Start
from detoxy.wav2vec.trainer import claim_gpus, train

_DECIDED: Tree = {
    "task": {"_name": "audio_pretraining"},
    "model": {"_name": "wav2vec2", "quantize_targets": True},
    "criterion": {"_name": "wav2vec", "infonce": True},
}


def pretrain(settings: Pretrain, dump: Path, out: Path, init: Path | None, run: RunOptions) -> None:
    claim_gpus(run.ngpu)
    start = Start.read(init) if init else None
    config = prepare_pretraining(settings, dump, out, start, run)
    initialise = start or (start_as_filterbank if settings.filterbank else None)
    # The targets are learnt too, so losses of different checkpoints do not compare: the last is kept.
    train(config, config.model, out, initialise, keep_best=False, run=run)


def prepare_pretraining(
    settings: Pretrain, dump: Path, out: Path, start: Start | None, run: RunOptions
) -> Any:
    """Write the manifests under `out`, and return fairseq's config."""
    config = build_config(settings.fairseq, run, _DECIDED)
    config.criterion.log_keys = list(dict.fromkeys([*config.criterion.log_keys, *collapse.LOG_KEYS]))
    if start:
        config.model.update(start.shape)
        config.task.normalize = start.normalize
    # Find out now, not days later, that the model cannot be converted.
    transformers_config(config.model, "fairseq.model")
    layers = convolutions(config.model, "fairseq.model")
    # A longer clip is cropped, and a crop must fit into a batch.
    batch = min(config.dataset.max_tokens, config.dataset.max_tokens_valid)
    config.task.max_sample_size = min(config.task.max_sample_size or batch, batch)
    shortest, fewest_frames = config.task.min_sample_size or 0, max(config.model.mask_length, 3)

    def rows(name: str) -> Iterator[ManifestRow]:
        for clip in stream_index(dump / name):
            short = clip.samples < shortest or count_frames(clip.samples, layers) < fewest_frames
            yield ManifestRow(clip, reason="too short" if short else None)

    if on_first_node():
        write_manifests(out, dump, settings.mix, settings.valid, run.seed, rows)
    return config
