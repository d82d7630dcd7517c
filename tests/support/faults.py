"""Makes the nodes of the test cluster sick."""

import subprocess
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from support.cluster import MINI_SLURM, wait_until
from support.tools import unavailable

BUCKET = "tbf rate 80mbit burst 256kb latency 200ms"


@contextmanager
def shaping(cluster, host, device, *commands):
    def tc(words):
        line = [MINI_SLURM, "exec", cluster.folder, host, "tc", *words.format(device).split()]
        subprocess.run(line, check=True)

    tc(commands[0])
    try:
        for command in commands[1:]:
            tc(command)
        yield
    finally:
        tc("qdisc del dev {} root")


def slow_sender(cluster, node):
    return shaping(cluster, f"n{node}", "eth0", "qdisc add dev {} root " + BUCKET)


def slow_receiver(cluster, node):
    """Limits the bridge's port that leads to the node."""
    return shaping(cluster, "head", f"v{node}", "qdisc add dev {} root " + BUCKET)


@contextmanager
def slow_pair(cluster, one, other):
    with ExitStack() as stack:
        for node, peer in ((one, other), (other, one)):
            commands = [
                "qdisc add dev {} root handle 1: htb",
                "class add dev {} parent 1: classid 1:1 htb rate 80mbit quantum 60000",
                f"filter add dev {{}} parent 1: u32 match ip dst 10.77.0.{peer} flowid 1:1",
            ]
            stack.enter_context(shaping(cluster, f"n{node}", "eth0", *commands))
        yield


@contextmanager
def throttled_cpu(cluster, node, share=0.25):
    """Gives the node's slurmd, and so its jobs, a share of one core."""
    root = Path("/sys/fs/cgroup")
    is_v1 = (root / "cpu/cpu.cfs_quota_us").exists()
    # Below this process's own group, so that the limits of that group still hold.
    memberships = (line.split(":", 2) for line in Path("/proc/self/cgroup").read_text().split())
    own = next(
        path for _, names, path in memberships if ("cpu" if is_v1 else "") in names.split(",")
    )
    root = (root / "cpu" if is_v1 else root) / own.lstrip("/")
    group = root / cluster.folder.name
    try:
        group.mkdir()
    except OSError as error:
        unavailable(f"cannot make a control group: {error}")

    def move_slurmd(folder):
        # A process id is read as the writer's namespace knows it.
        process = (cluster.folder / f"run/slurmd-n{node}.pid").read_text().strip()
        script = f"echo {process} >{folder}/cgroup.procs"
        subprocess.run(
            [MINI_SLURM, "exec", cluster.folder, f"n{node}", "sh", "-c", script], check=True
        )

    def remove_group():
        # A process that is exiting cannot be moved, and keeps the group busy.
        with suppress(OSError):
            for process in (group / "cgroup.procs").read_text().split():
                (root / "cgroup.procs").write_text(process)
            group.rmdir()
        return not group.exists()

    try:
        (group / ("cpu.cfs_quota_us" if is_v1 else "cpu.max")).write_text(f"{share * 100_000:.0f}")
        move_slurmd(group)
        yield
    finally:
        wait_until(remove_group, "the end of the processes in the control group")


@contextmanager
def busy_machine(processes=2):
    """Competes for the cores, and for the memory bandwidth."""
    words = ["dd", "if=/dev/zero", "of=/dev/null", "bs=64M"]
    hogs = [subprocess.Popen(words) for _ in range(processes)]
    try:
        yield
    finally:
        for hog in hogs:
            hog.kill()
            hog.wait()
