"""The frozen CNN's frames, kept on disk so that it runs once for each clip."""

import os
import uuid
from pathlib import Path

from safetensors import SafetensorError
from safetensors.torch import load, save
from torch import Tensor

from detoxy.datadir.archive import Clip
from detoxy.models.cnn import Cnn


class FrameCache:
    """Entries are named by the CNN's weights and the clip's audio, so systems share them and none goes stale.

    Once `folder` holds `cap_gb`, further clips are computed each time. The folder may be deleted at will.
    """

    def __init__(self, cnn: Cnn, folder: Path, cap_gb: float) -> None:
        self.cnn, self.folder, self.cap = cnn, folder / cnn.fingerprint(), cap_gb * 1e9
        self.full, self.allowance = False, 0.0

    def _has_room(self, size: int) -> bool:
        """Other jobs write here too, so the folder is measured again after each hundredth of the cap."""
        if size > self.allowance and not self.full:
            room = self.cap - sum(path.stat().st_size for path in self.folder.parent.glob("*/*.frames"))
            self.full, self.allowance = size > room, min(room, self.cap / 100)
        self.allowance -= size
        return not self.full

    def __call__(self, clip: Clip) -> Tensor:
        path = self.folder / f"{clip.checksum}-{clip.samples}.frames"
        try:
            return load(path.read_bytes())["frames"]
        except (FileNotFoundError, SafetensorError):
            frames = self.cnn(clip.read())
        if self._has_room(frames.nbytes):
            self.folder.mkdir(parents=True, exist_ok=True)
            # Jobs side by side may write the same entry, so each has a scratch name of its own.
            scratch = self.folder / uuid.uuid4().hex
            scratch.write_bytes(save({"frames": frames.cpu()}))
            os.replace(scratch, path)
        return frames
