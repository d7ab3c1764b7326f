"""What fairseq 0.12.2 needs to run on a current Python and PyTorch."""

import argparse
import dataclasses
import importlib
import logging
import warnings
from typing import Any

import torch

_dataclass = dataclasses.dataclass


def _hashable_dataclass(cls: Any = None, /, **options: Any) -> Any:
    """Python 3.11 takes an unhashable default for a mutable one, and fairseq's configs nest that way."""

    def decorate(kind: Any) -> Any:
        needed = {"unsafe_hash": True} if kind.__module__.startswith("fairseq") else {}
        return _dataclass(kind, **options | needed)

    return decorate if cls is None else decorate(cls)


def _gather_objects(data: Any, group: Any = None, max_size: int = 0) -> list[Any]:
    """fairseq's own `all_gather_list` makes a CUDA buffer even on the CPU, and too small for many batches."""
    gathered = [None] * torch.distributed.get_world_size(group)
    torch.distributed.all_gather_object(gathered, data, group)
    return gathered


def gather_as_objects() -> None:
    importlib.import_module("fairseq.distributed.utils").__dict__["all_gather_list"] = _gather_objects


def import_fairseq() -> None:
    # The trainer sets up logging when it is imported, unless it finds a handler.
    placeholder = logging.NullHandler()
    logging.root.addHandler(placeholder)
    dataclasses.dataclass = _hashable_dataclass
    try:
        with warnings.catch_warnings(action="ignore"):
            importlib.import_module("fairseq_cli.train")
    finally:
        dataclasses.dataclass = _dataclass
        logging.root.removeHandler(placeholder)
    # Both are plain containers. With them, every checkpoint can be read under `weights_only`.
    dictionary = importlib.import_module("fairseq.data").Dictionary
    torch.serialization.add_safe_globals([dictionary, argparse.Namespace])
