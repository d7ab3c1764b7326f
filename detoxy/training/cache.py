"""What a model's untrained part makes of each clip, kept on disk so that it runs once."""

import logging
import os
import shutil
import uuid
from pathlib import Path
from typing import BinaryIO

import torch
from safetensors import SafetensorError
from safetensors.torch import load, save
from torch import Tensor

from detoxy.datadir.archive import Clip
from detoxy.files import lack_of_room
from detoxy.models.architecture import Architecture
from detoxy.models.encoder import Encoder
from detoxy.models.precision import autocast

log = logging.getLogger(__name__)
# What the cache leaves free for checkpoints: this, or a quarter of its cap if that is less.
_RESERVE = 5e9


class FrameStore:
    """Entries are named by the weights and the clip's audio, so systems share them and none goes stale.

    Once `folder` holds `cap_gb` or its disk is nearly full, nothing more is written. The folder may be
    deleted at will.
    """

    def __init__(self, folder: Path, cap_gb: float) -> None:
        self.folder, self.cap = folder, cap_gb * 1e9
        self.full, self.allowance = False, 0.0

    def _has_room(self, size: int) -> bool:
        """Other jobs write here too, so the folder is measured again after each hundredth of the cap."""
        if size > self.allowance:
            room = self.cap - sum(path.stat().st_size for path in self.folder.glob("*/*.frames"))
            room = min(room, shutil.disk_usage(self.folder).free - min(_RESERVE, self.cap / 4))
            self.full, self.allowance = size > room, min(room, self.cap / 100)
        self.allowance -= size
        return not self.full

    def _path(self, name: str, clip: Clip) -> Path:
        return self.folder / name / f"{clip.checksum}-{clip.samples}.frames"

    def has(self, name: str, clip: Clip) -> bool:
        return self._path(name, clip).exists()

    def read(self, name: str, clip: Clip) -> Tensor | None:
        try:
            return load(self._path(name, clip).read_bytes())["frames"]
        except (FileNotFoundError, SafetensorError):
            return None

    def write(self, name: str, clip: Clip, frames: Tensor) -> None:
        if self.full:
            return
        # Jobs side by side may write the same entry, so each has a scratch name of its own.
        scratch = self.folder / name / uuid.uuid4().hex
        try:
            scratch.parent.mkdir(parents=True, exist_ok=True)
            if self._has_room(frames.nbytes):
                scratch.write_bytes(save({"frames": frames.cpu().contiguous()}))
                os.replace(scratch, self._path(name, clip))
        except FileNotFoundError:
            pass  # the folder is being deleted
        except OSError as error:
            if not (reason := lack_of_room(error)):
                raise
            scratch.unlink(missing_ok=True)
            self.full = True
            log.warning("cannot write to %s: %s; going on without it", self.folder, reason)

    def locks(self) -> BinaryIO:
        """An empty file, whose bytes jobs may lock."""
        self.folder.mkdir(parents=True, exist_ok=True)
        return (self.folder / "locks").open("ab")


class FrameCache:
    """A model's `features`, computed one clip at a time when they are first asked for."""

    def __init__(self, model: Architecture | Encoder, folder: Path, cap_gb: float) -> None:
        self.model, self.name, self.store = model, model.fingerprint(), FrameStore(folder, cap_gb)

    def __call__(self, clip: Clip) -> Tensor:
        if self.name and (kept := self.store.read(self.name, clip)) is not None:
            return kept
        # The same whether training or scoring asks first.
        with torch.no_grad(), autocast(torch.device("cpu"), torch.float32):
            frames = self.model.features(clip.read())
        if self.name:
            self.store.write(self.name, clip, frames)
        return frames
