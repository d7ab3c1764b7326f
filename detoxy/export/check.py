"""Holding an export to the scores that its system got on dev: what is shipped is what was measured."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike, NDArray

from detoxy.datadir.archive import Clip, read_index
from detoxy.detection.exported import Export
from detoxy.errors import UserError
from detoxy.export.decisions import Scored

# What rounding may change of a probability: in fp32, and in bf16 or int8.
EXACT, ROUGH = 1e-4, 0.01
AGAIN = "If dev was scored on another device, score it again with --redo"
_MOST_CLIPS = 32
# What float32 may change of a calibrated score.
_ROUNDING = 1e-6
# Of the clips, those whose words may differ where the recogniser rounds: it changes a word now and then.
_MOST_REWORDED = 0.25


@dataclass(frozen=True)
class Sample:
    """Rows of dev, spread evenly from the lowest score to the highest."""

    ids: list[str]
    scores: NDArray[np.float64]

    @classmethod
    def of(cls, dev: Scored) -> "Sample":
        order = dev.scores[:, 0].argsort(kind="stable")
        rows = order[np.linspace(0, len(order) - 1, min(len(order), _MOST_CLIPS)).round().astype(int)]
        return cls([dev.ids[row] for row in rows], dev.scores[rows])

    def clips(self, dump: Path) -> list[Clip]:
        clips = {clip.id: clip for clip in read_index(dump)}
        return [clips[key] for key in self.ids]

    def hold(self, export: Export, calibrated: ArrayLike, tolerance: float, what: str, remedy: str) -> None:
        """`tolerance` is of the scores before calibration, which may stretch or squeeze a difference."""
        found, expected = np.asarray(calibrated, np.float64), export.calibrate(self.scores)
        if found.shape != expected.shape:
            raise UserError(
                f"{what} gives {found.shape[-1]} scores a clip, and {export.name} {expected.shape[1]}"
            )
        below, above = self.scores - tolerance, self.scores + tolerance
        low = np.where(below > 0, export.calibrate(below.clip(0, 1)), 0) - _ROUNDING
        high = np.where(above < 1, export.calibrate(above.clip(0, 1)), 1) + _ROUNDING
        if (wrong := ~((low <= found) & (found <= high))).any():
            row, column = np.unravel_index(np.where(wrong, abs(found - expected), -1).argmax(), wrong.shape)
            raise UserError(
                f"{what} differs from {export.name} on {wrong.any(1).sum()} of {len(wrong)} clips of dev, so "
                f"nothing is exported: {self.ids[row]} gets {found[row, column]:.6f} for "
                f"{['toxicity', *export.categories][column]}, and should get {expected[row, column]:.6f}. "
                + remedy
            )

    def hold_words(self, export: Export, found: list[str], expected: list[str], is_exact: bool) -> None:
        changed = [each for each in zip(self.ids, found, expected, strict=True) if each[1] != each[2]]
        if len(changed) > (0 if is_exact else _MOST_REWORDED * len(found)):
            key, now, then = changed[0]
            raise UserError(
                f"the exported recogniser differs from that of {export.name} on {len(changed)} of "
                f"{len(found)} clips of dev, so nothing is exported: in {key} it finds '{now}', and "
                f"stage 4 found '{then}'. {AGAIN}"
            )
