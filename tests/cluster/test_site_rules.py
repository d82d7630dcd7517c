"""A Slurm with a real site's limits, drained nodes, preemption and busy controller."""

import re

import pytest

from support.cluster import quoted, stand_in, status_of, wait_until
from support.programs import BUILD, SOURCE
from support.small_data import TINY_TRANSFORMER

TRAIN = (
    f"train --problem=translate_text --model=transformer {TINY_TRANSFORMER} --output_dir=run "
    "--log_step_count_steps=1 --local_eval_frequency=0 --train_steps=1e9"
)
STOPS_ON_REQUEST = quoted("sh", "-c", "echo began; until rm go 2>&-; do sleep 0.1; done; exit 75")
PREEMPTION = """Default=YES PriorityTier=1 GraceTime=60
PartitionName=urgent Nodes=ALL PriorityTier=2 PreemptMode=OFF
PreemptType=preempt/partition_prio
PreemptMode=REQUEUE
"""


def only_status(shell):
    (entry,) = status_of(shell)
    return entry


@pytest.mark.parametrize(
    ("flags", "limit"),
    [
        ("--time=1-0", "the partition batch has MaxTime=2:00:00"),
        ("--time=unlimited", "MaxTime=2:00:00"),
        ("--time=3:00:00 --partition=batch,short", "MaxTime"),
        ("--nodes=2 --partition=short", "takes jobs of 1 nodes"),
    ],
)
def test_a_job_past_its_partitions_limit_is_refused(cluster, built, reconfigure, flags, limit):
    reconfigure("YES", "YES MaxTime=120\nPartitionName=short Nodes=ALL MaxTime=9 MaxNodes=1")
    assert limit in built.run(f"ringtrain submit {flags} -- true", status=2).stderr
    assert not cluster.slurm("squeue", "--noheader")


def test_a_job_that_fits_one_of_its_partitions_or_its_least_time_runs(built, reconfigure):
    reconfigure("YES", "YES MaxTime=120\nPartitionName=short Nodes=ALL MaxTime=9")
    for flags in "-t 120", "-t 60 -p short,batch", "-t 1-0 --time-min=60":
        assert "warning" not in built.run(f"ringtrain submit --wait {flags} -- true").stderr


def test_ranks_across_sockets_are_advised_to_split(built, reconfigure):
    def warnings(flags):
        return built.run(f"ringtrain submit --dry_run {flags} {TRAIN}").stderr

    assert "NUMA" not in warnings("--cpus_per_task=16")
    reconfigure("CPUs=16", "CPUs=16 Sockets=2 CoresPerSocket=4 ThreadsPerCore=2")
    assert "--ranks_per_node=2 --cpus_per_task=8" in warnings("--cpus_per_task=16")
    assert "--ranks_per_node=2 --cpus_per_task=6" in warnings("--cpus_per_task=12")
    for flags in "", "--ranks_per_node=2 --cpus_per_task=8", "--worker_gpu=1 --cpus_per_task=16":
        assert "NUMA" not in warnings(flags)


def test_a_qos_gives_a_warning_where_it_may_add_or_lift_a_limit(built, reconfigure):
    """The test cluster has no accounting database, so sacctmgr is a stand-in."""
    reconfigure("YES", "YES MaxTime=120")
    stand_in(
        built.folder, "sacctmgr", "printf 'debug|00:30:00|\\nlong||PartitionTimeLimit\\n'; exit"
    )
    shell = built.after("PATH=$PWD/bin:$PATH")
    assert (
        "QOS debug has MaxWall=00:30:00"
        in shell.run("ringtrain submit -q debug -t 60 -- true").stderr
    )
    shell.run("ringtrain submit -q debug -t 200 -- true", status=2)
    assert "QOS lifts that limit" in shell.run("ringtrain submit -q long -t 200 -- true").stderr
    wait_until(lambda: "MaxTime" in (status_of(shell)[-1]["reason"] or ""), "the reason")


def test_a_job_waits_for_a_drained_node_but_an_impossible_one_is_refused(cluster, built):
    cluster.slurm("scontrol", "update", "node=n2", "state=drain", "reason=test")
    try:
        for flags in "-N3", "--gpus-per-node=3":
            built.run(f"ringtrain submit {flags} --output_dir=never -- true", status=2)
            assert not (built.folder / "never").exists()
        result = built.run("ringtrain submit -N2 --gpus-per-node=2 -- true")
        assert "wait for these nodes: n2 (drained)" in result.stderr
        built.run("mkdir hand; cd hand; sbatch -N2 --wrap=true")
        wait_until(lambda: all(entry["reason"] for entry in status_of(built)), "the reasons")
        found = [(entry["state"], "drained" in entry["reason"]) for entry in status_of(built)]
        assert (found[0], len(found)) == (("queued", True), 2)
    finally:
        cluster.slurm("scontrol", "update", "node=n2", "state=resume")
    job = cluster.job(result)
    job.wait()
    assert job.field("CPUs/Task") == "4"


@pytest.mark.parametrize(
    ("flags", "setting"),
    [
        ("--nodes=2 --launcher=srun", ""),
        ("--ranks_per_node=2 --launcher=mpirun", ""),
        ("--nodes=2 --launcher=mpirun", "SlurmctldParameters=preempt_send_user_signal"),
    ],
)
def test_a_preempted_run_saves_and_keeps_its_requeues(cluster, built, reconfigure, flags, setting):
    reconfigure("Default=YES", PREEMPTION + setting)
    job = cluster.job(built.run(f"ringtrain submit {flags} --time=60 --max_requeues=1 {TRAIN}"))
    job.await_log("step 2 ")
    running = only_status(built)
    assert (running["state"], running["job_id"]) == ("running", job.id)
    assert 0 < running["job_seconds_left"] <= 3600
    # In this folder, `status` would list the urgent job too for as long as it is queued.
    built.run("sbatch --partition=urgent --nodes=2 --exclusive --chdir=/ -o /dev/null --wrap=true")
    job.await_requeue(1)
    step = re.search(r"stopped at step ([\d,]+)", job.log())[1].replace(",", "")
    assert "requeueing the job, which was preempted" in job.log()
    assert "DUE TO PREEMPTION" not in job.log()
    assert only_status(built)["state"] == "requeued"
    if "srun" in flags:
        job.await_log(f"resuming from run/checkpoint-{step}.h5")
        cluster.slurm("scancel", "--batch", "--signal=USR1", job.id)
        job.await_log("requeueing the job (1 of at most 1)")


def test_a_controller_that_is_paused_at_the_requeue_only_delays_it(cluster, built, reconfigure):
    reconfigure("KillWait", "MessageTimeout=2\nKillWait")
    hold = "[ $1 = requeue ] && touch asking && until [ -e paused ]; do sleep 0.1; done"
    stand_in(built.folder, "scontrol", hold)
    (built.folder / "go").touch()
    shell = built.after("PATH=$PWD/bin:$PATH")
    job = cluster.job(shell.run(f"ringtrain submit --resumable -- {STOPS_ON_REQUEST}"))
    log = built.folder / f"slurm-{job.id}.out"
    wait_until((built.folder / "asking").exists, job.log)
    cluster.signal_controller("STOP")
    try:
        (built.folder / "paused").touch()
        assert "Slurm does not answer" in only_status(built)["reason"]
        wait_until(lambda: "does not answer" in log.read_text(), log.read_text)
    finally:
        cluster.signal_controller("CONT")
    job.await_requeue(1)
    assert (job.log().count("requeueing"), job.log().count("submit the job again")) == (1, 0)


@pytest.mark.parametrize(
    "fault",
    [
        "mkdir failed-$1 2>&- && exit 1",
        '[ $1 = requeue ] && { /usr/bin/scontrol "$@"; echo Socket timed out >&2; exit 1; }',
    ],
    ids=["each request fails once", "the answer is lost"],
)
def test_a_failed_scontrol_does_not_end_the_chain(cluster, built, fault):
    stand_in(built.folder, "scontrol", fault)
    (built.folder / "go").touch()
    shell = built.after("PATH=$PWD/bin:$PATH")
    job = cluster.job(shell.run(f"ringtrain submit --resumable -- {STOPS_ON_REQUEST}"))
    job.await_requeue(1)
    assert (job.log().count("requeueing"), job.log().count("submit the job again")) == (1, 0)


def test_a_script_is_running_until_its_last_line(cluster, built):
    (built.folder / "two.sbatch").write_text(
        f"#!/bin/bash\nRINGTRAIN_ROOT={quoted(BUILD)}\n. {quoted(SOURCE / 'slurm/launch.sh')}\n"
        "launch true; echo between; until [ -e go ]; do sleep 0.1; done; exit 5\n"
    )
    job = cluster.job(built.run("sbatch two.sbatch"))
    job.await_log("between")
    assert only_status(built)["state"] == "running"
    (built.folder / "go").touch()
    job.wait("FAILED")
    assert only_status(built)["state"] == "failed"


def test_a_site_that_forbids_requeueing_is_named(cluster, built):
    (built.folder / "go").touch()
    submit = f"ringtrain submit --sbatch_option=--no-requeue --resumable -- {STOPS_ON_REQUEST}"
    log = cluster.job(built.run(submit)).wait("FAILED")
    assert (log.count("requeueing"), log.count("submit the job again")) == (0, 1)
    assert only_status(built)["state"] == "stopped"


def test_jobs_that_slurm_has_forgotten_keep_their_outcome(cluster, built, reconfigure):
    reconfigure("KillWait", "MinJobAge=2\nKillWait")
    # The stand-in holds each `submit --wait` back until Slurm has purged its job.
    waits = {
        "good": "-- true",
        "bad": "-- sh -c 'echo it broke; exit 3'",
        "array": "--array=0-1 -- sh -c 'exit $((4 - 4 * SLURM_ARRAY_TASK_ID))'",
    }
    hold = """[ "$SLURM_JOB_ID" ] || [ $2 != job ] ||
        while PATH=${PATH#*bin:} scontrol "$@" >/dev/null 2>&1; do sleep 0.5; done"""
    stand_in(built.folder, "scontrol", hold)
    script = "set +e\n" + "".join(
        f"(ringtrain submit --wait --output_dir={name} {flags} >/dev/null; echo {name} $?) &\n"
        for name, flags in waits.items()
    )
    result = built.after("PATH=$PWD/bin:$PATH").run(script + "wait")
    assert sorted(result.stdout.splitlines()) == ["array 4", "bad 3", "good 0"]
    assert not cluster.slurm("squeue", "--noheader", "--states=all", "--name=true,sh")
    (good,), (bad,) = status_of(built, "good"), status_of(built, "bad")
    assert (good["state"], bad["state"]) == ("finished", "failed")
    assert bad["reason"].endswith("failed: it exited with code 3")
    assert "it broke" in (built.folder / bad["log"]).read_text()
