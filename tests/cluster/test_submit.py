"""`ringtrain submit` on the real Slurm."""

import json
import re
import sys
import tempfile
from pathlib import Path

import pytest

from support.cluster import Cluster, quoted
from support.programs import RINGTRAIN, SOURCE

MNIST = "train --problem=image_mnist --model=mnist_cnn --hparams=batch_size=8 --train_steps=3"
AWKWARD = "a  b 'c' \"d\" $(touch ran) `touch ran` $HOME %j 100%% #e;f*"
RECORD_ARGUMENTS = "import json, sys; json.dump(sys.argv[1:], open('arguments.json', 'w'))"


def hosts(folder):
    return json.loads((folder / "run.json").read_text())["hosts"]


def test_it_trains_on_two_nodes_with_the_sites_and_the_users_settings(
    cluster, user, prefix, data_dir
):
    site = prefix / "etc/ringtrain/settings.conf"
    site.write_text(f"data_dir = {data_dir}\naccount = site\ntime = 10\ncpus_per_task = 2\n")
    own = user.folder / ".config/ringtrain/settings.conf"
    own.parent.mkdir(parents=True)
    own.write_text("account = own\ntime = 20\nsbatch_option = --comment x\n")
    try:
        result = user.run(
            "ringtrain submit --nodes=2 --worker_gpu=0 --ranks_per_node=2 --time=30 --wait "
            f"{MNIST} --output_dir=run",
            env={"SBATCH_TIMELIMIT": "40", "SBATCH_EXPORT": "NONE"},
        )
    finally:
        site.unlink()
    job, folder = cluster.job(result), user.folder / "run"
    expected = {"JobState": "COMPLETED", "Account": "own", "TimeLimit": "00:30:00"}
    expected |= {"CPUs/Task": "2", "Comment": "x ", "JobName": "mnist_cnn"}
    assert {name: job.field(name) for name in expected} == expected
    assert hosts(folder) == ["n1", "n1", "n2", "n2"]
    assert f"Log: {folder}/slurm-{job.id}.out\n" in result.stdout
    assert "accuracy" in (folder / f"slurm-{job.id}.out").read_text()
    assert "accuracy" in result.stderr


def test_it_works_from_the_build_folder_and_its_script_can_be_submitted_again(
    cluster, login, data_dir
):
    flags = f"--nodes=2 --data_dir={data_dir} {MNIST} --output_dir=run"
    dry = login.run(f"{quoted(RINGTRAIN)} submit --dry_run {flags}")
    folder = login.folder / "run"
    assert not folder.exists()
    job = cluster.job(login.run(f"{quoted(RINGTRAIN)} submit --wait {flags}"))
    assert hosts(folder) == ["n1", "n2"]
    script = folder / f"slurm-{job.id}.sbatch"
    assert script.read_text() == dry.stdout

    assert "checkpoint-3.h5" in cluster.job(login.run(f"cd /; sbatch {script}")).wait()


def test_hybrid_sharding_across_two_nodes_equals_one_rank(cluster, built, data_dir):
    flags = "train --problem=translate_text --model=transformer --hparams_set=transformer_tiny "
    flags += f"--hparams=global_batch_size=128,optimizer=momentum --data_dir={data_dir} "
    flags += "--train_steps=3"
    job = "submit --wait --nodes=2 --ranks_per_node=2 --worker_gpu=0"
    result = built.run(f"ringtrain {job} {flags} --output_dir=nodes --strategy=hybrid_sharded")
    assert "It fits: the partition's largest node has" in result.stderr
    built.run(f"ringtrain {flags} --output_dir=alone")

    def losses(name):
        lines = (built.folder / name / "metrics.jsonl").read_text().splitlines()
        return [json.loads(line)["loss"] for line in lines]

    assert hosts(built.folder / "nodes") == ["n1", "n1", "n2", "n2"]
    assert losses("nodes") == pytest.approx(losses("alone"), rel=1e-5)


def test_it_asks_for_gpus_by_node_and_starts_a_rank_for_each(cluster, built):
    command = "sh -c 'echo rank $(hostname) $CUDA_VISIBLE_DEVICES'"
    log = cluster.job(built.run(f"ringtrain submit --nodes=2 --worker_gpu=2 -- {command}")).wait()
    assert sorted(re.findall("^rank (.*)", log, re.MULTILINE)) == ["n1 0,1"] * 2 + ["n2 0,1"] * 2


def cpus_of_two_gpus(cluster, shell):
    """How many CPUs Slurm gives a job of two GPUs, and srun each of its ranks."""
    command = "sh -c 'echo rank has $SLURM_CPUS_PER_TASK'"
    job = cluster.job(shell.run(f"ringtrain submit --worker_gpu=2 -- {command}"))
    ranks = re.findall(r"^rank has ?(\d*)", job.wait(), re.MULTILINE)
    return int(job.field("NumCPUs")), ranks


def test_each_gpu_gets_four_cpus(cluster, built):
    assert cpus_of_two_gpus(cluster, built) == (8, ["4", "4"])


@pytest.mark.parametrize(
    ("old", "new", "cpus"),
    [
        ("Default=YES", "Default=YES MaxCPUsPerNode=5", 4),
        ("Default=YES", "Default=YES DefCpuPerGPU=3", 6),
        ("KillWait", "DefCpuPerGPU=5\nKillWait", 10),
        ("Default=YES", "Default=YES OverSubscribe=EXCLUSIVE", 16),
    ],
    ids=["a limit", "the partition's default", "the cluster's default", "whole nodes"],
)
def test_the_sites_limits_and_defaults_for_cpus_win(cluster, built, reconfigure, old, new, cpus):
    reconfigure(old, new)
    assert cpus_of_two_gpus(cluster, built)[0] == cpus


def test_nodes_with_two_cpus_per_gpu_still_run_the_job(built, tmp_path):
    with tempfile.TemporaryDirectory(prefix="mini-slurm-", dir="/tmp") as folder:
        dense = Cluster(Path(folder))
        dense.start(nodes=1, gpus=8)
        try:
            shell = built.after(*dense.login(tmp_path).profile)
            assert cpus_of_two_gpus(dense, shell) == (4, ["2", "2"])
        finally:
            dense.stop()


@pytest.mark.parametrize(
    ("text", "launcher"),
    [
        (AWKWARD, "srun"),
        (f"{AWKWARD}\r\n#SBATCH --nodes=9\n", "mpirun"),
        ("back\\slash %j é", "srun"),
    ],
)
def test_users_text_stays_text(cluster, built, text, launcher):
    home = built.folder / text
    home.mkdir()
    arguments = [text, "", ":", "--mca", "-n", "2", "\\", "~", "\t!!"]
    flags = [f"--job_name={text}", f"--output_dir={text}", f"--sbatch_option=--comment={text}"]
    command = ["--", sys.executable, "-c", RECORD_ARGUMENTS, *arguments]
    submit = quoted("ringtrain", "submit", "--wait", f"--launcher={launcher}", *flags, *command)
    job = cluster.job(built.run(f"cd {quoted(home)}; {submit}"))

    def check(job):
        record = built.run(f"scontrol show job {job.id} | tr -d '\\r'").stdout
        assert f"JobName={text}\n".replace("\r", "") in record
        assert "NumNodes=1 " in record
        assert json.loads((home / "arguments.json").read_text()) == arguments
        (home / "arguments.json").unlink()
        log = home / text / ("slurm.out" if "\\" in text else f"slurm-{job.id}.out")
        assert f"job {job.id} starts" in log.read_text()
        assert not list(built.folder.rglob("ran"))

    check(job)
    if "\n" not in text:  # The #SBATCH lines alone then say the same.
        script = home / text / f"slurm-{job.id}.sbatch"
        check(cluster.job(built.run(quoted("sbatch", "--wait", script))))


def test_awkward_folders_serve_for_training(cluster, built, data_dir):
    data, output = built.folder / f"{AWKWARD}\n1", built.folder / f"{AWKWARD}\n2"
    data.symlink_to(data_dir)
    flags = quoted(f"--data_dir={data}", *MNIST.split(), f"--output_dir={output}")
    built.run(f"ringtrain submit --wait {flags}")
    assert (output / "checkpoint-3.h5").exists()
    assert not list(built.folder.rglob("ran"))


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (f"--nodes=3 {MNIST}", "--nodes=3"),
        (f"--worker_gpu=3 {MNIST}", "Requested node configuration is not available"),
        (f"--partition=bacth {MNIST}", "invalid partition"),
        (f"--worker_gpu=1 --gpu_type=h100 {MNIST}", "--gpus-per-node=h100:1"),
        (f"--sbatch_option=--no-such-thing {MNIST}", "no-such-thing"),
        (f"--modules=NoSuchModule {MNIST}", "cannot load NoSuchModule"),
        (f"{MNIST} --data_dir=empty", "ringtrain datagen"),
        (f"{MNIST} --hparams=bach_size=1", "Did you mean batch_size?"),
        ("--output_dir=run -- ./no-such-program", "no program './no-such-program'"),
    ],
)
def test_a_job_that_cannot_work_is_not_queued(cluster, built, lmod, flags, cause):
    result = built.run(f"ringtrain submit {flags} --output_dir=run", status=2)
    assert cause in result.stderr
    assert not cluster.slurm("squeue", "--noheader")
    assert not (built.folder / "run").exists()


def test_modules_are_loaded_for_every_rank_even_without_the_submitters_environment(cluster, user):
    module = user.folder / "modules/tool/1.lua"
    module.parent.mkdir(parents=True)
    module.write_text('setenv("TOOL", "loaded")\n')
    result = user.run(
        "module use $PWD/modules; unset -f module ml; unset BASH_ENV\n"
        "ringtrain submit --nodes=2 --modules=tool/1 -- printenv TOOL"
    )
    assert cluster.job(result).wait().count("loaded\n") == 2


def test_waiting_gives_the_jobs_exit_code_and_its_last_words(built):
    result = built.run("ringtrain submit --wait -- sh -c 'echo it broke; exit 3'", status=3)
    assert "ended as FAILED" in result.stderr
    assert "it broke" in result.stderr


def test_waiting_for_a_cancelled_job_fails(built):
    result = built.run(
        "ringtrain submit --wait -- sh -c 'scancel $SLURM_JOB_ID; sleep 60'", status=1
    )
    assert "ended as CANCELLED" in result.stderr


def test_a_job_submitted_from_another_takes_nothing_over_from_it(built):
    submit = f"ringtrain submit --wait --nodes=2 {MNIST} --output_dir=run"
    built.run(f"srun --mpi=pmix --cpus-per-task=3 --mem-per-cpu=100 {submit}")
    assert hosts(built.folder / "run") == ["n1", "n2"]


def test_a_users_model_is_compiled_before_it_is_queued(cluster, built, data_dir):
    built.run(f"cp -r {quoted(SOURCE / 'examples/usr_dir')} mine; rm -rf mine/.ringtrain")
    flags = "--t2t_usr_dir=mine --model=deep_cnn --hparams_set=deep_cnn_small --train_steps=2"
    start = f"ringtrain submit --nodes=2 --wait --data_dir={data_dir} train --problem=image_mnist"
    result = built.run(f"{start} {flags} --output_dir=run")
    log = cluster.job(result).log()
    assert "compiling" in result.stderr
    assert "compiling" not in log
    assert "2 ranks on 2 nodes" in log
    assert "step 2: loss" in log
