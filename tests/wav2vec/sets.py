"""Sets as stages 1 and 2 leave them, and settings as a profile gives them."""

import numpy as np
import soundfile
import torch
from fairseq.models.wav2vec import Wav2Vec2Config, Wav2Vec2Model
from omegaconf import OmegaConf
from safetensors.numpy import load_file
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from detoxy.config import typed
from detoxy.config.profile import CONF, merge, with_configs
from detoxy.config.schema import Asr, Pretrain
from detoxy.datadir.dump import dump_audio
from detoxy.datadir.tables import write_table
from detoxy.files import Shard, gather_parts

# All that has to change for the published configs to run in seconds.
SMALL = {
    "conv_feature_layers": "[(16, 10, 5)] + [(16, 3, 2)] * 4 + [(16, 2, 2)] * 2",
    "encoder_layers": 2,
    "encoder_embed_dim": 32,
    "encoder_ffn_embed_dim": 48,
    "encoder_attention_heads": 2,
    "final_dim": 16,
}


def make_set(root, name, clips, flac=False):
    """`clips` maps an id to its audio file and its transcript, which may be None."""
    data, dump = root / "data" / name, root / "dump" / name
    write_table(data / "wav.scp", [(key, path) for key, (path, _) in clips.items()])
    write_table(data / "text", [(key, text) for key, (_, text) in clips.items() if text is not None])
    dump_audio(data, dump, Shard(), speech=flac)
    gather_parts(dump / "parts", dump / "index")


def make_noise_set(root, name, clips, flac=False):
    """`clips` maps an id to its number of samples and its transcript."""
    random, files = np.random.default_rng(0), {}
    (root / "audio").mkdir(parents=True, exist_ok=True)
    for key, (samples, text) in clips.items():
        files[key] = (root / "audio" / f"{name}-{key}.wav", text)
        soundfile.write(files[key][0], random.uniform(-0.5, 0.5, samples), 16000)
    make_set(root, name, files, flac)


def _settings(kind, entry):
    return typed.convert(kind, with_configs(entry, CONF), typed.Origin("a test", CONF))


def pretraining(config="tiny", mix=None, valid=None, **fairseq):
    entry = {"config": f"pretrain/{config}.yaml", "mix": mix or {"noise": 1}, "valid": valid}
    return _settings(Pretrain, entry | {"fairseq": fairseq})


def brief_pretraining(updates=2, **fairseq):
    brief = {"model": {"encoder_layers": 1}, "optimization": {"max_update": updates}}
    return pretraining(**merge(brief, fairseq))


def fine_tuning(config="tiny", train="noise", valid=None, units="letters", **fairseq):
    entry = {"config": f"asr/{config}.yaml", "model": "given/apart", "train": [train], "valid": valid}
    return _settings(Asr, entry | {"units": units, "fairseq": fairseq})


def new_model(**config):
    return Wav2Vec2Model(OmegaConf.merge(Wav2Vec2Config, config))


def shaken(model):
    """New norms and biases are all alike, which would hide a mix-up between them."""
    torch.manual_seed(0)
    with torch.no_grad():
        for parameter in model.parameters():
            parameter += 0.1 * torch.randn_like(parameter)
    return model.eval()


def last(out):
    return out / "checkpoints" / "checkpoint_last.pt"


def weights(out):
    return load_file(out / "model" / "model.safetensors")


def curve(out, split, name):
    """A figure in the TensorBoard logs, by update."""
    events = EventAccumulator(str(out / "tensorboard" / split)).Reload()
    return {event.step: event.value for event in events.Scalars(name)}
