"""Building an architecture from its design: a built-in one by its name, or a class in a user's file."""

import hashlib
import inspect
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path
from types import ModuleType
from typing import Any

from torch import nn

from detoxy.config.profile import CONF
from detoxy.config.schema import EndToEnd
from detoxy.config.typed import Origin, convert, nearest
from detoxy.errors import UserError
from detoxy.models import architecture
from detoxy.models.architecture import Architecture, Setup
from detoxy.models.classifier import read_description
from detoxy.models.design import ARCHITECTURES, Design, design_of, listed_layers, reads_several, stored_design
from detoxy.models.device import Device
from detoxy.models.encoder import FBANK_OPTIONS, Encoder, FbankEncoder, FrozenEncoder, load_encoder
from detoxy.models.frozen_layers import ENCODER, FrozenLayers, FrozenModel, has_layer_path

# Under `from __future__ import annotations`, an annotation is its name.
_CHECKED: dict[object, type] = {
    key: kind for kind in (int, float, bool, str) for key in (kind, kind.__name__)
}


def encoder_for(
    design: Design, folder: Path | None, device: Device, layer: int | None = None, dropout: float = 0.0
) -> Encoder:
    """From published weights or a saved model in `folder`. With no options there, fbank has the recipe's."""
    if folder is None or design.kind == "fbank":
        is_saved = folder is not None and (folder / FBANK_OPTIONS).exists()
        return FbankEncoder((folder if folder and is_saved else CONF) / FBANK_OPTIONS, device)
    if design.is_tuned:
        return load_encoder(folder, device, layer, dropout)
    return FrozenEncoder(load_encoder(folder, device, layer))


def starting_encoder(config: EndToEnd, init: Path | None, device: Device, workdir: Path) -> Encoder:
    """That of a system that is to be trained, from the folder of its `model`."""
    design, layers = design_of(config), listed_layers(config.layer)
    reads_frames = design.kind == "frozen" and not design.reads_means
    if init and reads_frames and (reads_several(config) or has_layer_path(init)):
        return FrozenLayers(FrozenModel(init, device, layers), workdir)
    return encoder_for(design, init, device, max(layers, default=None), config.training.dropout)


def saved_model(folder: Path, device: Device, weights: Path | None = None) -> FrozenModel | None:
    """The frozen model of a saved system, if it lists the layers. `weights` replaces the model's folder."""
    layers = read_description(folder).get("layers")
    return FrozenModel(weights or folder / ENCODER, device, layers) if layers else None


def _run(code: bytes, file: Path) -> ModuleType:
    """Not through `import`, which would leave bytecode in a model folder and could run stale bytecode."""
    module = ModuleType(f"detoxy_architecture_{hashlib.sha256(code).hexdigest()[:12]}")
    module.__file__ = str(file)
    sys.modules[module.__name__] = module
    exec(compile(code, file, "exec"), vars(module))
    return module


def _options(kind: type[Architecture], design: Design) -> dict[str, Any]:
    """The profile's options, held to the arguments that the class takes after `setup`."""
    origin = Origin(f"the architecture {design.architecture}", Path())
    arguments = list(inspect.signature(kind).parameters.values())[1:]
    named = {
        each.name: each for each in arguments if each.kind not in (each.VAR_KEYWORD, each.VAR_POSITIONAL)
    }
    options = dict(design.options)
    for name, argument in named.items():
        if name not in options and argument.default is argument.empty:
            raise origin.error(f"options.{name}", "is missing")
        if name in options and argument.annotation in _CHECKED:
            options[name] = convert(_CHECKED[argument.annotation], options[name], origin, f"options.{name}")
    if (unknown := sorted(options.keys() - named.keys())) and len(named) == len(arguments):
        raise origin.error(
            f"options.{unknown[0]}", f"is not one of its options; {nearest(unknown[0], named)}"
        )
    return options


def _mistakes(model: Architecture, setup: Setup) -> Iterator[str]:
    """What PyTorch lets pass, though a part of the model would then go unused, untrained or unsaved."""
    if not hasattr(model, "setup"):
        yield "must call super().__init__(setup)"
    given = {"setup": setup, "encoder": setup.encoder, "transformer": setup.encoder.transformer}
    for name, value in given.items():
        if getattr(model, name, None) is not value:
            yield f"assigns to self.{name}, which is DeToxy's; choose another name"
    for name, _ in model.named_children():
        if hasattr(Architecture, name):
            yield f"has a layer self.{name}, which the method `{name}` hides; rename it, and call that"
    known = {id(parameter) for parameter in model.parameters()}
    for path, module in model.named_modules():
        for name, value in vars(module).items():
            if not isinstance(value, list | tuple | dict):
                continue
            for each in value.values() if isinstance(value, dict) else value:
                weights = each.parameters() if isinstance(each, nn.Module) else [each]
                if any(isinstance(one, nn.Parameter) and id(one) not in known for one in weights):
                    where = f"{path}.{name}".lstrip(".")
                    yield (
                        f"keeps weights in a plain {type(value).__name__}, {where}, where they are neither "
                        "trained nor saved; use nn.ModuleList, nn.ModuleDict or nn.ParameterList"
                    )


def build_architecture(design: Design, encoder: Encoder, categories: Sequence[str] = ()) -> Architecture:
    """This runs the user's file, if the design has one."""
    if design.file:
        code = design.file.read_bytes()
        kind = getattr(_run(code, design.file), design.architecture, None)
    else:
        code, kind = b"", getattr(architecture, ARCHITECTURES.get(design.architecture, ""), None)
    if not (isinstance(kind, type) and issubclass(kind, Architecture)):
        where = f"in {design.file}" if design.file else "in this release"
        raise UserError(f"{design.architecture} {where} is no subclass of detoxy.Architecture")
    setup = Setup(design, encoder, categories, code)
    model = kind(setup, **_options(kind, design))
    if code and (mistake := next(_mistakes(model, setup), None)):
        raise UserError(f"{design.architecture} in {design.file} {mistake}")
    return model


def load_architecture(
    folder: Path, device: Device, trust_code: bool = False, weights: Path | None = None
) -> Architecture:
    """The model that `Architecture.save` wrote, ready to score. `weights` is as for `saved_model`."""
    description = read_description(folder)
    design = stored_design(description, folder)
    if design.file and not trust_code:
        raise UserError(
            f"this model needs its own code, {design.file}, which could do anything that you can. Read it, "
            "and allow it with `detoxy score --trust-code` or `Detector(..., trust_code=True)`"
        )
    frozen = saved_model(folder, device, weights)
    encoder = FrozenLayers(frozen) if frozen else encoder_for(design, folder, device)
    model = build_architecture(design, encoder, description["categories"])
    model.load(folder)
    return model.to(device.where).eval()
