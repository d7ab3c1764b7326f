"""What an end-to-end system is: the one place that reads it from a profile's keys, or from a model folder.

It imports no PyTorch and runs no user's file, so that planning can use it.
"""

import ast
import json
from dataclasses import dataclass, field
from importlib.util import find_spec
from pathlib import Path
from typing import Any, Literal

from detoxy.config.schema import EndToEnd
from detoxy.config.typed import nearest
from detoxy.errors import UserError
from detoxy.imports import imported_beside

# The built-in architectures by name, each with its class in architecture.py.
ARCHITECTURES = {
    "linear": "LinearArchitecture",
    "pooled": "Architecture",
    "framewise": "FramewiseArchitecture",
}
# A model folder's copy of a user's file.
CODE = "architecture.py"


@dataclass(frozen=True)
class Design:
    # What gives the frames: a filterbank, a frozen encoder, or one of any family that is trained too.
    kind: Literal["fbank", "frozen", "wav2vec"]
    # A key of ARCHITECTURES, or a class in `file`.
    architecture: str
    file: Path | None = None
    options: dict[str, Any] = field(default_factory=dict)
    pooling: str = "mean"

    @property
    def is_tuned(self) -> bool:
        return self.kind == "wav2vec"

    @property
    def reads_means(self) -> bool:
        """Whether each clip's mean over time is enough, which stage 2 or a shared step has ready."""
        return (self.architecture, self.file) == ("linear", None)

    def stored(self) -> dict[str, Any]:
        """The fields of classifier.json. What is usual for its kind is left out."""
        usual = vars(usual_design(self.kind)) | {"file": None}
        fields = vars(self) | {"file": self.file and CODE}
        changed = {key: value for key, value in fields.items() if value != usual[key]}
        return changed | ({"architecture": self.architecture} if self.file else {})


def usual_design(kind: Any) -> Design:
    return Design(kind, "pooled" if kind == "wav2vec" else "linear")


def stored_design(description: dict[str, Any], folder: Path) -> Design:
    fields = vars(usual_design(description["kind"]))
    fields |= {key: description[key] for key in fields.keys() & description.keys()}
    # Whatever the description says, no file but the folder's own is run.
    fields["file"] = folder / CODE if fields["file"] else None
    return Design(**fields)


def listed_layers(layer: int | list[int] | None) -> list[int]:
    return [layer] if isinstance(layer, int) else layer or []


def reads_several(config: EndToEnd) -> bool:
    """Whether a frame is a mix of several layers."""
    return len(listed_layers(config.layer)) > 1


def _check_file(file: Path, architecture: str | None, key: str) -> None:
    if not file.is_file():
        raise UserError(f"{key}.file is {file}, which is not a file")
    try:
        nodes = list(ast.walk(ast.parse(file.read_bytes(), file)))
    except SyntaxError as error:
        raise UserError(f"{file}, line {error.lineno}: {error.msg}") from error
    for module in imported_beside(file):
        if module.is_relative_to(file.parent) and not find_spec(
            module.relative_to(file.parent).parts[0].removesuffix(".py")
        ):
            raise UserError(
                f"{file} imports {module}, but a model's folder holds one file of code; "
                f"move what it needs into {file.name}"
            )
    classes = [node.name for node in nodes if isinstance(node, ast.ClassDef)]
    if architecture not in classes:
        raise UserError(
            f"{key}.architecture must name a class of {file}; {nearest(architecture or '', classes)}"
        )


def design_of(config: EndToEnd, key: str = "the system") -> Design:
    """`key` is where the profile has `config`."""
    if config.layer and not config.model:
        raise UserError(f"{key} has a layer but no model")
    usual = usual_design("fbank" if not config.model else "frozen" if config.frozen else "wav2vec")
    if reads_several(config) and usual.kind != "frozen":
        raise UserError(f"{key} has several layers, which needs a model and `frozen: true`")
    needs_frames = config.pooling != "mean" or reads_several(config) or config.taught > 0
    architecture = config.architecture or ("pooled" if needs_frames else usual.architecture)
    if config.file:
        _check_file(config.file, config.architecture, key)
    elif architecture not in ARCHITECTURES:
        raise UserError(
            f"{key}.architecture is '{architecture}', which is not built in; "
            f"{nearest(architecture, ARCHITECTURES)} (for a class of your own, name its file in {key}.file)"
        )
    try:
        # As a model folder will give them back.
        options = json.loads(json.dumps(config.options))
    except TypeError as error:
        raise UserError(f"{key}.options may hold numbers, text, lists and keys, but {error}") from error
    design = Design(usual.kind, architecture, config.file, options, config.pooling)
    if design.reads_means and (design.is_tuned or needs_frames):
        raise UserError(
            f"{key}.architecture is 'linear', which is for the mean of fbank or of a frozen encoder; "
            "use 'pooled' to train the encoder, to pool in another way, to read several layers "
            "or to be taught"
        )
    return design
