"""fairseq's whole config: a profile's `fairseq:` tree, checked, with what the recipe itself decides."""

import dataclasses
from collections.abc import Mapping
from typing import Any, get_origin

from fairseq.dataclass.configs import FairseqConfig
from fairseq.models import MODEL_DATACLASS_REGISTRY
from fairseq.registry import REGISTRIES
from fairseq.tasks import TASK_DATACLASS_REGISTRY
from omegaconf import OmegaConf
from omegaconf.errors import OmegaConfBaseException

from detoxy.config.typed import nearest
from detoxy.errors import UserError
from detoxy.wav2vec import manifest

Tree = dict[str, dict[str, Any]]

CHECKPOINTS = "checkpoints"
_PRECISIONS = ("auto", "fp32", "bf16")
_PLAIN: dict[str, Any] = {
    field.name: type(field.default)
    for field in dataclasses.fields(FairseqConfig)
    if dataclasses.is_dataclass(field.default)
}
# Sections whose keys depend on their `_name`.
_NAMED = {
    "task": TASK_DATACLASS_REGISTRY,
    "model": MODEL_DATACLASS_REGISTRY,
    **{name: REGISTRIES[name]["dataclass_registry"] for name in ("criterion", "optimizer", "lr_scheduler")},
}
_DEFAULTS: Tree = {
    "common": {"log_format": "json"},
    # fairseq's own default of 8 would leave a batch of 15 clips half empty.
    "dataset": {"required_batch_size_multiple": 1},
    "checkpoint": {"no_epoch_checkpoints": True, "keep_interval_updates": 1},
    # fairseq's own default is the number of GPUs that it finds.
    "distributed_training": {"distributed_world_size": 1, "ddp_backend": "legacy_ddp"},
}


@dataclasses.dataclass(frozen=True)
class RunOptions:
    """What the command line decides."""

    seed: int = 1
    ngpu: int = 0
    precision: str = "auto"

    def __post_init__(self) -> None:
        if self.precision not in _PRECISIONS:
            raise UserError(f"--precision is {self.precision!r}; {nearest(self.precision, _PRECISIONS)}")
        if self.ngpu < 0:
            raise UserError(f"--ngpu is {self.ngpu}; expected 0 or more")
        if not 0 <= self.seed < 2**31:
            raise UserError(f"--seed is {self.seed}; expected from 0 to {2**31 - 1}")


def _decided(run: RunOptions) -> Tree:
    """The paths are relative to the output folder: OmegaConf would expand a `${` in an absolute one."""
    return {
        "common": {
            "seed": run.seed,
            "cpu": run.ngpu == 0,
            "fp16": run.precision == "auto" and run.ngpu > 0,
            "bf16": run.precision == "bf16",
            "tensorboard_logdir": "tensorboard",
        },
        "task": {"data": manifest.FOLDER, "sample_rate": 16000},
        "dataset": {"train_subset": "train", "valid_subset": "valid"},
        "distributed_training": {"distributed_backend": "nccl" if run.ngpu else "gloo"},
        "checkpoint": {
            "save_dir": CHECKPOINTS,
            "load_checkpoint_on_all_dp_ranks": True,
            # Any other value of these would defeat resuming.
            "restore_file": "checkpoint_last.pt",
            **dict.fromkeys(("no_save", "no_last_checkpoints", "no_save_optimizer_state"), False),
            **dict.fromkeys(("reset_optimizer", "reset_lr_scheduler", "reset_dataloader"), False),
        },
    }


def _section(name: str, given: Any, decided: Mapping[str, Any]) -> Any:
    if not isinstance(given, dict):
        raise UserError(f"fairseq.{name} is {given!r}; expected keys and values")
    values = _DEFAULTS.get(name, {}) | given | dict(decided)
    if name in _NAMED and str(values.get("_name")) not in _NAMED[name]:
        found = str(values.get("_name", "missing"))
        raise UserError(f"fairseq.{name}._name is {found}; {nearest(found, _NAMED[name])}")
    kind = _NAMED[name][values["_name"]] if name in _NAMED else _PLAIN[name]
    types = {field.name: field.type for field in dataclasses.fields(kind)}
    section = OmegaConf.structured(kind)
    for key, value in values.items():
        if key not in types:
            # Null takes out a key of an extended config, such as one of another scheduler.
            if value is None:
                continue
            raise UserError(f"fairseq.{name}.{key} is not a known key; {nearest(str(key), types)}")
        if given.get(key, value) != value:
            raise UserError(f"fairseq.{name}.{key} is set by the recipe, here to {value!r}; take it out")
        single = get_origin(types[key]) is list and isinstance(value, int | float)
        try:
            section[key] = [value] if single else value
        except OmegaConfBaseException as error:
            raise UserError(f"fairseq.{name}.{key} is {value!r}: {str(error).splitlines()[0]}") from error
    return section


def build_config(tree: Mapping[str, Any], run: RunOptions, decided: Tree) -> Any:
    """`tree` may not change `decided`."""
    sections = [*_PLAIN, *_NAMED]
    for name in tree:
        if name not in sections:
            homes = [f"{home}.{name}" for home, kind in _PLAIN.items() if name in kind.__dataclass_fields__]
            raise UserError(f"fairseq.{name} is not a known key; {nearest(name, homes or sections)}")
    # Put together as plain values, since OmegaConf copies a section whenever it is assigned.
    whole, common = dict.fromkeys(field.name for field in dataclasses.fields(FairseqConfig)), _decided(run)
    for name in sections:
        section = _section(name, tree.get(name) or {}, common.get(name, {}) | decided.get(name, {}))
        whole[name] = OmegaConf.to_container(section, enum_to_str=True)
    try:
        config = OmegaConf.create(whole)
        OmegaConf.resolve(config)
    except OmegaConfBaseException as error:
        raise UserError(f"fairseq.{error.full_key}: {str(error).splitlines()[0]}") from error
    if not config.dataset.max_tokens:
        raise UserError("fairseq.dataset.max_tokens is missing; expected the samples in a batch")
    if config.optimization.max_update <= 0 and config.optimization.max_epoch <= 0:
        raise UserError("fairseq.optimization.max_update must be at least 1, or training would never end")
    if min(config.distributed_training.distributed_world_size, *config.optimization.update_freq or [0]) < 1:
        raise UserError("fairseq's distributed_world_size and update_freq must be at least 1")
    return config
