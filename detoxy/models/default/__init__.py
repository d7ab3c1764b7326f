"""The text model of the default detector. This folder is an adapter like any that the recipe trains.

egs/detoxy/make_default.sh writes it, and README.md is its card.
"""

from pathlib import Path

FOLDER = Path(__file__).parent
# What a profile calls it, and the published weights that it adapts.
NAME, BASE = "default", "unitary/toxic-bert"
