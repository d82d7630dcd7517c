"""tf-config and host lists against a real Slurm."""

import random
import tempfile
from pathlib import Path

import pytest

from support.cluster import Cluster, quoted, wait_until
from support.programs import BUILD, RINGTRAIN, run
from support.tf_tasks import PROBE_COMMAND, column, roles, tasks_in

EXPAND = BUILD / "tests" / "bin" / "expand_host_lists"
LAUNCHERS = ["srun", "srun --mpi=pmix", "mpirun"]


def probe(*flags):
    return quoted(RINGTRAIN, "tf-config", "--stall_timeout=60", *flags, "--", *PROBE_COMMAND)


def submit(cluster, login, options, script):
    return cluster.job(login.run(f"sbatch {options} <<'END'\n#!/bin/bash -e\n{script}\nEND"))


def generated_host_list(generator):
    def span():
        first = generator.choice([0, 8, 98, 998, generator.randrange(5000)])
        last, width = first + generator.randrange(4), generator.randrange(6)
        return f"{first:0{width}}" if first == last else f"{first:0{width}}-{last:0{width}}"

    def pattern():
        prefixes = ["n", "gpu-a", "r2n", "x.y_", "0", "n0"]
        groups = generator.choice([0, 1, 1, 1, 2, 2, 3])
        if groups == 0:
            return generator.choice(prefixes) + generator.choice(["", "7", "007", "a"])
        lists = (",".join(span() for _ in range(generator.randint(1, 3))) for _ in range(groups))
        return "".join(f"{generator.choice(prefixes)}[{spans}]" for spans in lists)

    return generator.choice(",, ").join(pattern() for _ in range(generator.randint(1, 4)))


def test_host_lists_expand_as_scontrol_expands_them(cluster):
    generator = random.Random(1)
    lists = ["n[009-011]", "n[9-10]", "a-b[810-811]", "r[1-2]n[01-02]", "x,y,z"]
    lists += [generated_host_list(generator) for _ in range(400)]
    script = 'for list; do echo $(/usr/bin/scontrol show hostnames "$list"); done'
    theirs = cluster.slurm("bash", "-c", f"set -f; {script}", "bash", *lists).splitlines()
    ours = run(EXPAND, *lists).stdout.splitlines()
    assert len(ours) == len(lists)
    for host_list, our_hosts, their_hosts in zip(lists, ours, theirs, strict=True):
        assert our_hosts == their_hosts, host_list


@pytest.mark.parametrize(
    ("options", "hosts"),
    [
        ("-N2 -n4 --ntasks-per-node=2", "n1 n1 n2 n2"),
        ("-N2 -n4 --ntasks-per-node=2 --distribution=cyclic", "n1 n2 n1 n2"),
        ("-N2 -n5 --distribution=block", "n1 n1 n1 n1 n2"),
        ("-N2 -n5 --distribution=cyclic", "n1 n2 n1 n1 n1"),
        ("-N2 -n5 --distribution=plane=2", "n1 n1 n2 n1 n1"),
        ("-N2 -n3 --distribution=arbitrary --nodelist=n2,n1,n2", "n2 n1 n2"),
        ("-n2 --nodelist=n2 : -n1 --nodelist=n1", "n2 n2 n1"),
    ],
)
def test_every_placement_gives_each_task_its_real_host(login, options, hosts):
    tasks = tasks_in(login.run(f"srun {options} {probe()}").stdout)
    assert column(tasks, "host") == hosts.split()


@pytest.fixture
def four_nodes(running_cluster):
    with tempfile.TemporaryDirectory(prefix="mini-slurm-", dir="/tmp") as folder:
        cluster = Cluster(Path(folder))
        cluster.start(nodes=4)
        yield cluster
        cluster.stop()


def test_a_step_on_part_of_the_job_has_only_its_own_tasks(four_nodes, tmp_path):
    step = "srun --nodes=3 --nodelist='n[2-4]' --ntasks=5 --ntasks-per-node=2"
    script = f"{step} printenv SLURM_STEP_TASKS_PER_NODE\n{step} {probe('--port=2222')}"
    log = submit(four_nodes, four_nodes.login(tmp_path), "-N4 --ntasks-per-node=2", script).wait()
    assert "2(x2),1" in log
    assert column(tasks_in(log), "address") == [
        "n2:2222",
        "n2:2223",
        "n3:2222",
        "n3:2223",
        "n4:2222",
    ]


@pytest.mark.parametrize("launcher", LAUNCHERS)
def test_roles_gpus_and_proxy_under_each_launcher(cluster, login, launcher):
    script = f"""export https_proxy=http://proxy.invalid:3128 no_proxy=localhost
{launcher} {probe("--ps=1", "--evaluator", "--own_gpu")}"""
    log = submit(cluster, login, "-N2 --ntasks-per-node=2 --gpus-per-node=2", script).wait()
    tasks = tasks_in(log)
    assert roles(tasks) == ["chief 0", "worker 0", "ps 0", "evaluator 0"]
    assert column(tasks, "host") == ["n1", "n1", "n2", "n2"]
    assert column(tasks, "CUDA_VISIBLE_DEVICES") == ["0", "1", "", "0"]
    assert set(column(tasks, "no_proxy")) == {"localhost,n1,n2"}


@pytest.mark.parametrize(
    ("options", "gpus"),
    [("", [None] * 4), ("--gpus-per-task=1", ["0", "1", "0", "1"])],
)
def test_own_gpu_leaves_no_gpus_and_bound_gpus_as_they_are(login, options, gpus):
    result = login.run(f"srun -N2 -n4 --ntasks-per-node=2 {options} {probe('--own_gpu')}")
    assert column(tasks_in(result.stdout), "CUDA_VISIBLE_DEVICES") == gpus


def test_mpirun_finds_rank_0_off_the_first_node_and_outside_slurm(cluster, login):
    script = f"""mpirun --host n2 -n 1 {probe()} : --host n1 -n 1 {probe()} > slurm
mpirun env -u SLURM_JOB_NODELIST -u SLURM_JOB_ID {probe("--hosts=n1")} > flag"""
    submit(cluster, login, "-N2", script).wait()
    assert column(tasks_in((login.folder / "slurm").read_text()), "host") == ["n2", "n1"]
    assert column(tasks_in((login.folder / "flag").read_text()), "host") == ["n1", "n2"]


COUNT_RANKS = """
#include <mpi.h>
#include <stdio.h>
int main() {
  int ranks = 1;
  MPI_Init(NULL, NULL);
  MPI_Allreduce(MPI_IN_PLACE, &ranks, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
  printf("%d\\n", ranks);
  return MPI_Finalize();
}
"""


@pytest.mark.parametrize("launcher", ["srun --mpi=pmix", "mpirun"])
def test_the_command_can_still_start_mpi(cluster, login, launcher):
    (login.folder / "count.c").write_text(COUNT_RANKS)
    login.run("mpicc count.c -o count")
    submit(cluster, login, "-N2", f"{launcher} {RINGTRAIN} tf-config -- ./count > counts").wait()
    assert (login.folder / "counts").read_text() == "2\n2\n"


def test_two_jobs_on_the_same_nodes_get_different_ports(cluster, login):
    # Neither command binds its port, as TensorFlow does not during its long start.
    hold = quoted("sh", "-c", '"$@"; sleep 600', "sh", *PROBE_COMMAND)
    script = f"srun {RINGTRAIN} tf-config --port=2222 -- {hold}"
    jobs = [submit(cluster, login, "-N2 --ntasks-per-node=2", script) for _ in range(2)]
    wait_until(lambda: all(job.log().count('"rank"') == 4 for job in jobs), jobs[1].log)
    assert len({task["address"] for job in jobs for task in tasks_in(job.log())}) == 8


# On n1, takes the first two ports of the rendezvous that the error describes, then runs a command.
# One server says something else and the other nothing; neither may be sent a byte.
STRANGERS = """
import re, socket, subprocess, sys, threading
program, *command = sys.argv[1:]
impatient = [program, "tf-config", "--stall_timeout=0.01"]
alone = subprocess.run(impatient, capture_output=True, text=True)
first = int(re.search(r"TCP ports (\\d+)", alone.stderr)[1])
heard = []
def serve(server, greeting):
    while True:
        with server.accept()[0] as caller:
            caller.sendall(greeting)
            heard.append(caller.recv(100))
for port, greeting in (first, b"220 ready\\n"), (first + 1, b""):
    server = socket.create_server(("", port))
    threading.Thread(target=serve, args=(server, greeting), daemon=True).start()
open("ready", "w").close()
subprocess.run(command, check=True)
assert heard and not any(heard), heard
"""


def test_the_rendezvous_works_although_other_programs_have_its_first_ports(login):
    rank_0 = quoted("/usr/bin/python3", "-c", STRANGERS, RINGTRAIN)
    task = f"""if [ $SLURM_PROCID = 0 ]; then exec {rank_0} "$@"; fi
until [ -e ready ]; do sleep 0.1; done; exec "$@" """
    result = login.run(f"srun -K -N2 sh -c {quoted(task)} sh {probe()}")
    assert column(tasks_in(result.stdout), "host") == ["n1", "n2"]


def test_a_task_that_never_comes_ends_the_step(login):
    # srun may lose its connection to a task that exits at once, and then kills the other.
    tf_config = f"{RINGTRAIN} tf-config --stall_timeout=1"
    task = f"if [ $SLURM_PROCID = 1 ]; then sleep 3; else {tf_config}; fi"
    result = login.run(f"srun -N2 sh -c {quoted(task)}", status=1)
    assert "rank 1 of 2 did not arrive" in result.stderr
