"""The processes that train one model together: one for each GPU, or with no GPU one for each node.

Outside `run_ranks` there is a single rank, and every function here still works.
"""

import logging
import os
import signal
import sys
import tempfile
from collections.abc import Callable, Iterable
from contextlib import suppress
from datetime import timedelta
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

import torch
from torch import Tensor, distributed
from torch.multiprocessing.spawn import ProcessExitedException, ProcessRaisedException, start_processes

from detoxy.errors import UserError
from detoxy.launch import protocol
from detoxy.models.cuda import check_gpus
from detoxy.models.device import Device, choose_device

T = TypeVar("T")
# The longest that one rank may keep the others waiting, as when it lists millions of clips.
_TIMEOUT = timedelta(hours=1)
_FAULT = "fault"


def rank() -> int:
    return distributed.get_rank() if distributed.is_initialized() else 0


def count() -> int:
    return distributed.get_world_size() if distributed.is_initialized() else 1


def is_leader() -> bool:
    """The leader alone writes files and speaks."""
    return rank() == 0


def nodes() -> int:
    return int(os.environ.get(protocol.NODES, 1))


def on_first_node() -> bool:
    """Where the leader runs. What it does before `run_ranks` is done before any rank starts its work."""
    return _node() == 0


def _node() -> int:
    return int(os.environ.get(protocol.NODE, 0))


def gather(value: T) -> list[T]:
    """Every rank's value, in the order of the ranks."""
    values = [value] * count()
    if count() > 1:
        distributed.all_gather_object(values, value)
    return values


def anywhere(*flags: bool) -> list[bool]:
    """Whether each flag is set in any rank. No rank returns until all have called this."""
    if count() == 1:
        return list(flags)
    votes = torch.tensor(
        flags, dtype=torch.int32, device="cuda" if distributed.get_backend() == "nccl" else "cpu"
    )
    distributed.all_reduce(votes)
    return [bool(vote) for vote in votes.tolist()]


def wait_for_all() -> None:
    anywhere(True)


def sum_gradients(parameters: Iterable[Tensor], loss: Tensor) -> Tensor:
    """Give each rank the sum of all ranks' gradients, and return the sum of their losses."""
    if count() == 1:
        return loss
    trained = [parameter for parameter in parameters if parameter.requires_grad]
    # A rank may have had no example. A weight that no rank used must keep no gradient, or it would decay.
    used = loss.new_tensor([parameter.grad is not None for parameter in trained])
    gradients = (torch.zeros_like(each) if each.grad is None else each.grad for each in trained)
    joined = torch.cat([loss.reshape(1), used, *(gradient.reshape(-1) for gradient in gradients)])
    distributed.all_reduce(joined)
    loss, used, *sums = joined.split([1, len(trained), *(parameter.numel() for parameter in trained)])
    for parameter, users, total in zip(trained, used.tolist(), sums, strict=True):
        parameter.grad = torch.empty_like(parameter).copy_(total.view(parameter.shape)) if users else None
    return loss[0]


def _join(work: Callable[[], None], number: int, total: int, meeting: str, gpu: int | None) -> None:
    if gpu is not None:
        torch.cuda.set_device(gpu)
    if number:
        logging.getLogger("detoxy").setLevel(logging.WARNING)
    # The ranks meet in a file, since a port that is picked at random may be another job's.
    store = distributed.FileStore(meeting, total)  # type: ignore[attr-defined]
    store.set_timeout(_TIMEOUT)
    backend = "gloo" if gpu is None else "nccl"
    distributed.init_process_group(backend, store=store, rank=number, world_size=total, timeout=_TIMEOUT)
    try:
        wait_for_all()
        work()
        wait_for_all()
    except SystemExit:
        # All ranks have saved and stop together.
        distributed.destroy_process_group()
        raise
    except (UserError, OSError) as error:
        with suppress(RuntimeError):  # the disk may be full
            store.set(_FAULT, str(error))
        raise
    except RuntimeError:
        # A broken connection is only the echo of another rank's fault, and would bury it in the log.
        if store.check([_FAULT]):
            raise UserError(store.get(_FAULT).decode()) from None
        raise
    distributed.destroy_process_group()


def _child(index: int, work: Callable[[], None], first: int, cuda: bool, threads: int, *rest: Any) -> None:
    total, meeting, faults = rest
    logging.basicConfig(format="%(asctime)s %(message)s", datefmt="%Y-%m-%d %H:%M:%S")
    logging.getLogger("detoxy").setLevel(logging.INFO)
    torch.set_num_threads(threads)
    try:
        _join(work, first + index, total, meeting, index if cuda else None)
    except (UserError, OSError) as error:
        faults.put(str(error))
        raise


def _spawn(work: Callable[[], None], first: int, here: int, total: int, meeting: str, cuda: bool) -> None:
    faults = torch.multiprocessing.get_context("spawn").SimpleQueue()
    threads = max(torch.get_num_threads() // here, 1)
    context = start_processes(_child, (work, first, cuda, threads, total, meeting, faults), here, join=False)

    def pass_on(number: int, _frame: object) -> None:
        for process in context.processes:
            if process.is_alive():
                os.kill(process.pid, number)

    handlers = {number: signal.signal(number, pass_on) for number in (signal.SIGTERM, signal.SIGUSR1)}
    try:
        while not context.join(grace_period=5):
            pass
    except (ProcessRaisedException, ProcessExitedException) as error:
        if not faults.empty():
            raise UserError(faults.get()) from error
        if isinstance(error, ProcessRaisedException):
            raise
        sys.exit(error.exit_code if error.exit_code > 0 else 128 - error.exit_code)
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler)


def run_ranks(work: Callable[[], None], ngpu: int, most: int | None = None, cuda: bool = True) -> None:
    """Run `work`, which must be picklable, in each of this node's ranks. Any beyond `most` stay idle."""
    check_gpus(ngpu if cuda else 0)
    each, cuda = max(ngpu, 1), cuda and ngpu > 0
    total = min(nodes() * each, most or sys.maxsize)
    first = _node() * each
    here = min(each, total - first)
    if here < 1:
        return
    if total == 1:
        work()
        return
    with tempfile.TemporaryDirectory() as folder:
        meeting = os.environ.get(protocol.MEETING_FILE) or str(Path(folder, "ranks"))
        if here == 1:
            _join(work, first, total, meeting, 0 if cuda else None)
        else:
            _spawn(work, first, here, total, meeting, cuda)


def _on_own_device(work: Callable[[Device], None], precision: str, ngpu: int) -> None:
    work(choose_device(precision, ngpu))


def run_on_devices(work: Callable[[Device], None], precision: str, ngpu: int) -> None:
    """Run `work`, which must be picklable, in each rank of this node, with that rank's device."""
    run_ranks(partial(_on_own_device, work, precision, ngpu), ngpu)
