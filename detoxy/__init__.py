"""DeToxy: a recipe for detecting toxic speech in audio."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from detoxy.detection.detector import Detector

__all__ = ["Detector"]


def __getattr__(name: str) -> Any:
    # On first use, because PyTorch takes seconds to import and the launchers run without it.
    if name == "Detector":
        from detoxy.detection.detector import Detector

        return Detector
    raise AttributeError(f"module 'detoxy' has no attribute {name!r}")
