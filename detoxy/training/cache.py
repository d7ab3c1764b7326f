"""What a model's untrained part makes of each clip, kept on disk so that it runs once."""

import logging
import os
import shutil
import uuid
from pathlib import Path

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


class FrameCache:
    """Entries are named by the weights and the clip's audio, so systems share them and none goes stale.

    Once `folder` holds `cap_gb` or its disk is nearly full, further clips are computed each time. The
    folder may be deleted at will.
    """

    def __init__(self, model: Architecture | Encoder, folder: Path, cap_gb: float) -> None:
        name = model.fingerprint()
        self.model, self.folder, self.cap = model, folder / (name or "none"), cap_gb * 1e9
        self.full, self.allowance = not name, 0.0

    def _has_room(self, size: int) -> bool:
        """Other jobs write here too, so the folder is measured again after each hundredth of the cap."""
        if size > self.allowance:
            room = self.cap - sum(path.stat().st_size for path in self.folder.parent.glob("*/*.frames"))
            room = min(room, shutil.disk_usage(self.folder).free - min(_RESERVE, self.cap / 4))
            self.full, self.allowance = size > room, min(room, self.cap / 100)
        self.allowance -= size
        return not self.full

    def __call__(self, clip: Clip) -> Tensor:
        path = self.folder / f"{clip.checksum}-{clip.samples}.frames"
        try:
            return load(path.read_bytes())["frames"]
        except (FileNotFoundError, SafetensorError):
            # The same whether training or scoring asks first.
            with torch.no_grad(), autocast(torch.device("cpu"), torch.float32):
                frames = self.model.features(clip.read())
        if not self.full:
            self._keep(frames, path)
        return frames

    def _keep(self, frames: Tensor, path: Path) -> None:
        # Jobs side by side may write the same entry, so each has a scratch name of its own.
        scratch = self.folder / uuid.uuid4().hex
        try:
            self.folder.mkdir(parents=True, exist_ok=True)
            if self._has_room(frames.nbytes):
                scratch.write_bytes(save({"frames": frames.cpu().contiguous()}))
                os.replace(scratch, path)
        except FileNotFoundError:
            pass  # the folder is being deleted
        except OSError as error:
            if not (reason := lack_of_room(error)):
                raise
            scratch.unlink(missing_ok=True)
            self.full = True
            log.warning("cannot write to %s: %s; going on without it", self.folder.parent, reason)
