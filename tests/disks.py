"""A disk that fills up, without the right to mount one."""

import resource
from contextlib import contextmanager


@contextmanager
def files_of_at_most(size):
    """A write past `size` bytes fails in the kernel, part-way, as it does on a full disk."""
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
