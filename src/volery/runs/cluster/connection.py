"""Reaching a Dask scheduler, or starting one with workers on this machine."""

import asyncio
import logging
import math
import os
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from distributed import Client, LocalCluster, Security, rpc
from distributed.comm import get_address_host_port

from volery.support.errors import InputError

LOCAL = "local"
_WAIT_VARIABLE = "VOLERY_CLUSTER_WAIT"
_LOOPBACK = "127.0.0.1"
_SECONDS_TO_START = 120
_SECONDS_TO_CLOSE = 2
_ONE_THREAD = {f"{library}_NUM_THREADS": "1" for library in ("OMP", "MKL", "OPENBLAS")}
"""As Dask's nanny would set, or each worker would start a BLAS thread for every core."""


def patience() -> float:
    """Seconds to wait for a scheduler that does not answer, or that has no workers."""
    text = os.environ.get(_WAIT_VARIABLE, "15")
    with suppress(ValueError):
        if 0 < float(text) < math.inf:
            return float(text)
    raise InputError(f"{_WAIT_VARIABLE}: should be a number of seconds, not {text!r}")


@contextmanager
def connected(address: str, local_workers: int) -> Iterator[Client]:
    with ExitStack() as stack:
        # Dask logs tracebacks of the failures that Volery reports in a line of its own.
        for log in map(logging.getLogger, ("distributed", "distributed.client")):
            stack.callback(log.setLevel, log.level)
            log.setLevel(logging.CRITICAL + 1)
        if address == LOCAL:
            scheduler = stack.enter_context(_local_scheduler()).scheduler_address
        else:
            _check_scheduler(scheduler := address)
        client = Client(scheduler, timeout=patience(), set_as_default=False)
        stack.callback(_close, client)
        client.loop.asyncio_loop.set_exception_handler(lambda *_: None)
        if address == LOCAL:
            stack.enter_context(_local_workers(client, local_workers))
        yield client


def _check_scheduler(address: str) -> None:
    """Dask's client waits for ever on a port that takes the call and says nothing, so ask first."""
    seconds = patience()

    async def kind() -> str:
        async with rpc(
            address, connection_args=Security().get_connection_args("client"), timeout=seconds
        ) as peer:
            return (await asyncio.wait_for(peer.identity(), seconds + _SECONDS_TO_CLOSE))["type"]

    try:
        if not 0 < get_address_host_port(address)[1] < 2**16:
            raise ValueError
    except (ValueError, NotImplementedError):
        raise InputError(
            f"--cluster {address}: should be `local`, or an address such as tcp://HOST:8786"
        ) from None
    try:
        # On a thread, since a notebook's own has an event loop already.
        with ThreadPoolExecutor(1) as thread:
            found = thread.submit(asyncio.run, kind()).result()
    except (
        OSError,
        TypeError,
        RuntimeError,
    ) as error:  # The last two: the address and the TLS settings clash.
        cause = re.sub(r"^in <.*?>: ", "", str(error.__cause__ or error)) or f"silent for {seconds:g} s"
        raise InputError(f"--cluster {address}: no Dask scheduler answers there ({cause})") from None
    if found != "Scheduler":
        raise InputError(f"--cluster {address}: that is a {found.lower()}'s address; give its scheduler's")


def _close(client: Client) -> None:
    with suppress(OSError):
        client.close(timeout=_SECONDS_TO_CLOSE)


def _local_scheduler() -> LocalCluster:
    return LocalCluster(
        n_workers=0,
        host=_LOOPBACK,
        dashboard_address=f"{_LOOPBACK}:0",
        scheduler_kwargs={"dashboard": False},
        silence_logs=False,
    )


@contextmanager
def _local_workers(client: Client, count: int) -> Iterator[None]:
    """Programs of their own, since Dask's local workers would run the user's script again."""
    options = f"--nthreads 1 --memory-limit 0 --no-nanny --no-dashboard --death-timeout {_SECONDS_TO_START}"
    loopback = ["--host", _LOOPBACK, "--dashboard-address", f"{_LOOPBACK}:0"]
    program = [sys.executable, "-P", "-m", "distributed.cli.dask_worker", client.scheduler.address]
    with ExitStack() as stack:
        folder = stack.enter_context(tempfile.TemporaryDirectory(prefix="volery-"))
        log = stack.enter_context(Path(folder, "log").open("w"))
        workers = []
        for _ in range(count):
            # In a session of its own, so that Ctrl-C reaches only the run, which then saves itself.
            worker = subprocess.Popen(
                [*program, *options.split(), *loopback],
                stderr=log,
                env=_ONE_THREAD | os.environ | {"TMPDIR": folder},
                start_new_session=True,
            )
            workers.append(stack.enter_context(worker))
            stack.callback(worker.kill)
        while len(client.nthreads()) < count:
            if any(worker.poll() is not None for worker in workers):
                last_words = Path(log.name).read_text(errors="replace").strip().rpartition("\n")[2]
                raise InputError(f"--cluster {LOCAL}: a worker could not start: {last_words}")
            time.sleep(0.05)
        yield
