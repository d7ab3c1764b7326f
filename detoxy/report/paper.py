"""The macro-F1 that Ghosh et al. report (arXiv 2110.07592), in the order of their table."""

_SETS = ("dev", "test", "test_trigger")
_TABLE = {
    "gold_cc": (0.787, 0.801, 0.258),
    "gold_db": (0.921, 0.934, 0.492),
    "ls_cc": (0.672, 0.682, 0.281),
    "ls_db": (0.742, 0.744, 0.484),
    "cv_cc": (0.659, 0.674, 0.270),
    "cv_db": (0.505, 0.724, 0.474),
    "swbd_cc": (0.672, 0.682, 0.270),
    "swbd_db": (0.726, 0.737, 0.478),
    "fbank": (0.610, 0.620, 0.491),
    "w2v_frozen": (0.448, 0.457, 0.497),
    "w2v": (0.877, 0.869, 0.510),
    "w2v_l9": (0.897, 0.877, 0.540),
}
PAPER = {system: dict(zip(_SETS, metrics, strict=True)) for system, metrics in _TABLE.items()}
# The layer of the 12 in wav2vec 2.0 BASE that the paper reads, as the best for toxicity.
BEST_LAYER = 9
