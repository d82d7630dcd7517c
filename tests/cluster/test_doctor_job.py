"""`ringtrain doctor` across two nodes of a real Slurm; the GPUs are emulated."""

import pytest

from gpu_emulator.emulated import emulator
from support.building import needs_cuda
from support.doctor import Report

SRUN = "srun --mpi=pmix --kill-on-bad-exit --nodes=2 --ntasks-per-node=2"
DOCTOR = "ringtrain doctor --json"
GPUS = {name: value for name, value in emulator(devices=2).items() if value is not None}
# Emulated NCCL cannot reach into another node's processes.
ON_GPUS = f"{DOCTOR} --allreduce=mpi"


@pytest.mark.parametrize(
    ("launcher", "command"),
    [("srun", SRUN), ("mpirun", "salloc --quiet --nodes=2 --ntasks-per-node=2 mpirun")],
    ids=["srun", "mpirun"],
)
def test_a_healthy_job_passes(user, launcher, command):
    report = Report(user.run(f"{command} {DOCTOR} --device=cpu --output_dir=run"))
    assert report.fields["hosts"] == ["n1", "n1", "n2", "n2"]
    report.find("launcher", "ok", launcher, "4 ranks on 2 nodes")
    report.find("network", "ok", "eth0")
    assert report.find("storage", "ok")["ranks"] == [0, 1, 2, 3]
    report.find("allreduce", "ok", "GB/s")


def test_a_folder_that_each_node_has_to_itself_fails(user):
    report = Report(user.run(f"{SRUN} {DOCTOR} --device=cpu --output_dir=/dev/shm/run", status=1))
    assert report.find("storage", "failure", "rank 0 (n1)", "all nodes share")["ranks"] == [2, 3]


def test_srun_without_pmix_is_refused_with_the_fix(user):
    result = user.run(f"srun --mpi=none --nodes=2 {DOCTOR}", status=2)
    assert "--mpi=pmix" in result.stderr


def test_the_batch_shell_is_told_that_it_checks_one_node(user, cluster):
    log = cluster.job(user.run("sbatch --nodes=2 --wrap='ringtrain doctor --device=cpu'")).wait()
    assert "although the job has 2 nodes" in log


def test_excluding_docker_makes_loopback_eligible(user):
    def run(pattern):
        command = f"{SRUN} {DOCTOR} --device=cpu"
        return Report(user.run(command, env={"NCCL_SOCKET_IFNAME": pattern}))

    run("^docker0").find("network", "warning", "loopback", "NCCL_SOCKET_IFNAME=eth0")
    run("^docker0,lo").find("network", "ok", "over eth0, by")


@needs_cuda
def test_gpus_per_task_isolates_ranks_and_gpus_per_node_does_not(user):
    isolated = Report(user.run(f"{SRUN} --gpus-per-task=1 {ON_GPUS}", env=GPUS))
    assert isolated.find("gpus", "warning", "isolated", "--gpus-per-node")["ranks"] == [0, 1, 2, 3]

    together = Report(user.run(f"{SRUN} --gpus-per-node=2 {ON_GPUS}", env=GPUS))
    assert together.of("gpus") == [together.find("gpus", "ok", "2 GPUs visible")]
    together.find("device", "ok", "cuda")
    together.find("allreduce", "ok")


@needs_cuda
def test_nccl_is_not_started_over_loopback_alone(user):
    env = GPUS | {"NCCL_SOCKET_IFNAME": "lo"}
    report = Report(user.run(f"{SRUN} --gpus-per-node=2 {DOCTOR}", env=env, status=1))
    report.find("network", "failure", "loopback")
    assert not report.of("allreduce")
