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


def log_path(run, host):
    return run.folder.parent / f"{run.folder.name}.{host}.log"


def host_log(run, host):
    return log_path(run, host).read_text()


def pod_of_two(host, coordinator):
    """The variables for one of two hosts, which have two devices each."""
    return jax_on_cpu(
        2,
        TPU_WORKER_HOSTNAMES="127.0.0.1,127.0.0.1",
        TPU_WORKER_ID=host,
        JAX_COORDINATOR_ADDRESS=coordinator,
        JAX_COORDINATOR_BIND_ADDRESS=coordinator,
    )


@contextmanager
def two_hosts(run, *flags, second=(), hparams="", env=None):
    """Gives their processes, and kills any that is left. The second also gets `second`."""
    coordinator = unused_address()
    with ExitStack() as stack:
        hosts = []
        for host, own in enumerate(((), second)):
            log = stack.enter_context(log_path(run, host).open("w"))
            process = subprocess.Popen(
                command(RINGTRAIN, *run.arguments("--use_tpu", *flags, *own, hparams=hparams)),
                env=environment(pod_of_two(host, coordinator) | (env or {})),
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
            )
            hosts.append(stack.enter_context(process))
            stack.callback(process.kill)
        yield hosts


def exit_codes(hosts):
    return [host.wait(timeout=300) for host in hosts]
