"""Runs `train --use_tpu` on the CPU, with processes on loopback as the hosts of a TPU."""

import os
import socket
import subprocess
from contextlib import ExitStack, contextmanager

from support.programs import RINGTRAIN, command, environment
from support.tools import CACHE, unavailable

JAX = CACHE / "jax"


def jax_on_cpu(devices=1, **more):
    """The variables for a host with so many virtual devices."""
    if not (JAX / "requirements.txt").exists():
        unavailable(f"JAX is missing from {JAX}. scripts/test installs it.")
    path = f"{JAX / 'bin'}:{os.environ['PATH']}"
    return {"PATH": path, "JAX_PLATFORMS": "cpu", "JAX_NUM_CPU_DEVICES": devices, **more}


def unused_address():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return f"127.0.0.1:{server.getsockname()[1]}"


def host_log(run, host):
    return (run.folder.parent / f"{run.folder.name}.{host}.log").read_text()


@contextmanager
def two_hosts(run, *flags, hparams="", env=None):
    """Gives the processes of two hosts with two devices each, and kills any that is left."""
    address = unused_address()
    shared = jax_on_cpu(
        2,
        TPU_WORKER_HOSTNAMES="127.0.0.1,127.0.0.1",
        JAX_COORDINATOR_ADDRESS=address,
        JAX_COORDINATOR_BIND_ADDRESS=address,
        **(env or {}),
    )
    with ExitStack() as stack:
        hosts = []
        for host in range(2):
            log = stack.enter_context(
                (run.folder.parent / f"{run.folder.name}.{host}.log").open("w")
            )
            process = subprocess.Popen(
                command(RINGTRAIN, *run.arguments("--use_tpu", *flags, hparams=hparams)),
                env=environment({**shared, "TPU_WORKER_ID": host}),
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
            )
            hosts.append(stack.enter_context(process))
            stack.callback(process.kill)
        yield hosts


def exit_codes(hosts):
    return [host.wait(timeout=300) for host in hosts]
