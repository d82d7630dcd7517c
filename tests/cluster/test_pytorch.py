"""`ringtrain exec` across nodes, and the real PyTorch under it."""

import re

import pytest

from support.cluster import quoted, status_of
from support.programs import SOURCE
from support.python_package import RANKS
from support.tools import CACHE, unavailable
from support.torch_tasks import PROBE_COMMAND, tasks_in

# It is written for torchrun, and knows nothing of ringtrain.
PLAIN_DDP = """
import os, threading, time
ready = threading.Event()
def show_progress():
    while not ready.wait(1):
        os.write(1, b"starting\\n")
(progress := threading.Thread(target=show_progress)).start()
import torch, torch.distributed as dist
dist.init_process_group("gloo")
model = torch.nn.parallel.DistributedDataParallel(torch.nn.Linear(1, 1, bias=False))
model(torch.tensor([[float(dist.get_rank())]])).sum().backward()
ready.set()
progress.join()
print(f"local rank {os.environ['LOCAL_RANK']} has gradient {model.module.weight.grad.item()}")
time.sleep(1000) if dist.get_rank() == 3 else dist.barrier()
"""
# The shipped example, on a disk where a checkpoint takes 20 seconds.
SLOW_DISK = f"""
import io, runpy, time, torch
def slow_save(state, path, save=torch.save):
    save(state, content := io.BytesIO())
    with open(path, "wb", buffering=0) as file:
        file.write(content.getvalue()[:999])
        time.sleep(20)
        file.write(content.getvalue()[999:])
torch.save = slow_save
runpy.run_path("{SOURCE}/examples/pytorch/ddp.py", run_name="__main__")
"""


@pytest.fixture
def site(user):
    """A user at a site that has a PyTorch module."""
    folder = CACHE / "transformers"
    if not (folder / "requirements.txt").exists():
        unavailable(f"PyTorch is missing from {folder} (scripts/test installs it)")
    module = user.folder / "modules/PyTorch/2.lua"
    module.parent.mkdir(parents=True)
    module.write_text(f'prepend_path("PATH", [[{folder}/bin]])\n')
    return user.after("module use $PWD/modules", "export OMP_NUM_THREADS=1")


@pytest.mark.parametrize("distribution", ["block", "cyclic", "plane=2"])
def test_the_variables_are_right_for_any_placement(built, distribution):
    probe = quoted("ringtrain", "exec", "--", *PROBE_COMMAND)
    tasks = tasks_in(built.run(f"srun -N2 -n5 --distribution={distribution} {probe}").stdout)
    assert (len(tasks), len({task["host"] for task in tasks})) == (5, 2)


def test_jobs_that_share_a_node_get_different_ports(cluster, built):
    script = """echo port $MASTER_PORT; touch $SLURM_JOB_ID.up
        until [ $(ls *.up | wc -l) = 3 ]; do sleep 0.1; done"""
    submit = quoted("ringtrain", "submit", "--nodelist=n1", "--", "sh", "-c", script)
    jobs = [cluster.job(built.run(submit)) for _ in range(3)]
    assert len({re.search(r"port (\d+)", job.wait())[1] for job in jobs}) == 3


def test_the_first_failure_is_named_with_its_host_in_the_log_and_the_status(built):
    command = quoted("sh", "-c", "[ $RANK = 3 ] && echo no such key && exit 9; sleep 300")
    result = built.run(f"ringtrain submit --wait -N2 -n4 -- {command}", status=9, timeout=100)
    assert re.search(r"rank 3 \(n2\) failed first: .*\n *no such key", result.stderr)
    (entry,) = status_of(built)
    assert entry["reason"] == "rank 3 (n2) failed first: it exited with code 9"


def test_a_resumable_command_gets_usr1_once_when_its_exec_gets_term(cluster, built):
    """With proctrack/cgroup, that is all that a preemption signals."""
    script = """trap 'echo got USR1' USR1; touch up.$RANK
        until [ -e up.0 ] && [ -e up.1 ]; do sleep 0.1; done
        kill -TERM $PPID; sleep 4; kill -TERM $PPID; sleep 1; exit 75"""
    job = cluster.job(
        built.run(f"ringtrain submit -N2 --resumable -- {quoted('sh', '-c', script)}")
    )
    job.await_requeue(1)
    assert job.log().count("got USR1\n") == 2


def test_likely_mistakes_are_named(cluster, user):
    script = "$RINGTRAIN_ROOT/share/ringtrain/slurm/pytorch.sbatch"
    cluster.job(user.run(f"sbatch {script}")).wait("FAILED")
    (entry,) = status_of(user)
    assert "Set RINGTRAIN_PYTORCH_MODULE" in entry["reason"]
    assert "Put srun before it" in user.run("salloc -n4 ringtrain exec -- true").stderr
    errors = user.run("MASTER_ADDR=localhost srun -N2 ringtrain exec -- true").stderr
    assert errors.count("other nodes cannot reach") == 1
    assert "no launcher of its own" in user.run("ringtrain submit --dry_run -- torchrun x").stderr


def test_the_script_works_without_ringtrains_own_modules(cluster, site, prefix):
    """A module from EasyBuild or Spack sets only RINGTRAIN_ROOT and PATH."""
    shell = site.after(
        "ml -ringtrain",
        quoted("module", "unuse", prefix / "share/ringtrain/modulefiles"),
        f"export RINGTRAIN_ROOT={prefix}",
    )
    script = f"{prefix}/share/ringtrain/slurm/pytorch.sbatch -c 'import sys; print(sys.prefix)'"
    assert cluster.job(shell.run(f"sbatch {script}")).wait().count(f"{CACHE}/transformers") == 4


def test_an_unchanged_ddp_script_runs_and_is_ended_when_it_hangs(cluster, site):
    (site.folder / "plain.py").write_text(PLAIN_DDP)
    flags = "--nodes=2 --ntasks-per-node=2 --modules=PyTorch --silence_timeout=8"
    log = cluster.job(site.run(f"ringtrain submit {flags} -- python3 plain.py")).wait("FAILED")
    assert sorted(re.findall(r"^local rank (\d) has gradient 1.5$", log, re.M)) == list("0011")
    assert re.search(r"rank 3 \(n2\) printed .* ago. Its last line: local rank 1 has", log)


def test_a_rank_0_that_saves_slowly_is_requeued_and_resumes_from_a_whole_file(cluster, site):
    (site.folder / "slow.py").write_text(SLOW_DISK)
    script = "$RINGTRAIN_ROOT/share/ringtrain/slurm/pytorch.sbatch"
    job = cluster.job(site.run(f"sbatch --gpus-per-node=0 {script} slow.py --train_steps=999"))
    job.await_log("step 100:")
    cluster.slurm("scancel", "--batch", "--signal=USR2", job.id)
    job.await_log("stopped at step")
    (site.folder / "slow.py").write_text(SLOW_DISK.replace("sleep(20)", "sleep(0)"))
    log = job.wait()
    (step,) = re.findall(r"^stopped at step (\d+)", log, re.M)
    assert f"resuming from step {step}\n" in log
    assert "failed" not in log
    losses = [float(loss) for loss in re.findall(r"^step \d+: loss (\S+)", log, re.M)]
    assert losses[-1] < 0.5  # Guessing gives 2.3.
    assert (job.field("Restarts"), job.field("NumTasks")) == ("1", "4")


def test_the_modules_package_trains_on_two_nodes(cluster, site):
    """One job has torchrun's variables. The other has none, and its ranks are spread unevenly."""
    shell = site.after("ml PyTorch")
    ddp = quoted("python3", "-B", RANKS / "torch_training.py", "cpu", "checkpoint")
    assert cluster.job(shell.run(f"ringtrain submit -N2 -n4 -- {ddp}")).wait().count("passed") == 4
    horovod = quoted("python3", "-B", RANKS / "horovod_training.py", "cpu", "results")
    assert shell.run(f"srun --mpi=pmix -N2 -n3 {horovod}").stdout.count("passed") == 3


def test_a_python_job_names_the_host_or_the_launcher_at_fault(user):
    code = "import ringtrain; world = ringtrain.init(); {0: 0}[world.rank]; world.barrier()"
    command = quoted("/usr/bin/python3", "-c", code)
    errors = user.run(f"ringtrain submit --wait -N2 -n2 -- {command}", status=1).stderr
    assert re.search(r"rank 1 \(n2\) raised an exception.*KeyError: 1", errors, re.DOTALL)
    assert "Use `srun --mpi=pmix`" in user.run(f"srun -N2 {command}", status=1).stderr


def test_adasum_between_nodes_follows_an_average_within_each(user):
    """ringtrain.horovod.torch makes this call for tensors on GPUs."""
    code = """
import numpy as np
from ringtrain import _arrays, _job, _library
group = _job.world(by_name=True)
values = np.array([[1, 0], [4, 4], [3, 0]][group.rank], float)
array = _arrays.view(values, writable=True)
group.start(_library.Kind.ADASUM, "x", array, reduction="average").wait()
print(values)"""
    command = quoted("/usr/bin/python3", "-c", code)
    # (2, 0) and (4, 4) have the factors 1 - 8/8 and 1 - 8/64.
    output = user.run(f"srun --mpi=pmix -N2 -n3 --distribution=cyclic {command}").stdout
    assert output.count("[3.5 3.5]") == 3
