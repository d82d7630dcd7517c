"""The MPI transport, the watchdog and exit codes, under a real mpirun."""

import socket

import pytest

from support.programs import BUILD, run

SCENARIOS = BUILD / "tests" / "bin" / "mpi_scenarios"
HOST = socket.gethostname()
OVER_TCP = {"OMPI_MCA_btl": "self,tcp", "OMPI_MCA_btl_tcp_if_include": "lo"}
SLURM_BATCH_SHELL = {"SLURM_JOB_ID": 7, "SLURM_NTASKS": 4, "SLURM_PROCID": 0}


def scenario(*arguments, **options):
    return run(SCENARIOS, *arguments, timeout=120, **options)


def messages(result):
    """What ringtrain printed, message by message, without the launcher's own words."""
    found = []
    for line in result.stderr.splitlines():
        if line.startswith("ringtrain: "):
            found.append(line.removeprefix("ringtrain: "))
        elif found and line.startswith(" " * len("ringtrain: ")):
            found[-1] += "\n" + line.strip()
    return found


def test_ranks_know_their_places():
    assert scenario("describe", ranks=3).stdout == f"0/3 1/3 2/3 on {HOST} {HOST} {HOST}\n"


@pytest.mark.parametrize(("ranks", "env"), [(2, {}), (3, {}), (3, OVER_TCP)])
def test_every_algorithm_is_exact(ranks, env):
    assert scenario("sums", ranks=ranks, env=env).stdout == "exact\n"


@pytest.mark.parametrize("name", ["long_mpi_sum", "huge_broadcast"])
def test_large_counts_are_split(name):
    assert scenario(name, ranks=2).stdout == "exact\n"


def test_steady_steps_allocate_nothing():
    first, later = map(int, scenario("allocations", ranks=2).stdout.split())
    assert first > 0
    assert later == 0


def test_a_call_that_throws_half_way_first_finishes_what_it_started():
    assert scenario("group_out_of_memory", ranks=2).stdout == "finished\n"


def test_a_communicator_that_an_exception_destroys_keeps_the_memory_that_is_in_flight():
    assert scenario("throw_past_split", ranks=2).stdout == "kept\n"


@pytest.mark.parametrize("algorithm", ["ring", "mpi"])
def test_different_sizes_are_named(algorithm):
    [message] = messages(scenario(f"{algorithm}_sizes", 1, ranks=3, status=1))
    assert f"rank 1 ({HOST}) is at a checked sum: allreduce ({algorithm}) of 200,000" in message
    assert "of 100,000 fp32 values" in message


def test_different_operations_are_named():
    [message] = messages(scenario("operations", 2, ranks=3, status=1))
    assert f"rank 2 ({HOST}) is at weights: broadcast of 10 fp32 values" in message
    assert "is at loss: allreduce" in message


@pytest.mark.parametrize(("culprit", "env"), [(0, {}), (1, OVER_TCP)])
def test_a_stopped_rank_is_named_after_a_warning(culprit, env):
    warning, error = messages(scenario("stopped", culprit, ranks=3, env=env, status=1))
    assert warning.startswith("warning: ")
    assert error.startswith(f"rank {culprit} ({HOST}) has not reached step 1200, bucket 2, after")
    assert error.endswith("the other 2 ranks have.\nThe last checkpoint is checkpoint-1000.h5.")


def test_a_killed_rank_ends_the_job():
    assert scenario("killed", 1, ranks=3, status=None).returncode != 0


def test_a_killed_rank_is_named_where_the_launcher_lets_the_others_run_on():
    # The shell outlives its rank, so mpirun sees no process end.
    result = run(
        "sh",
        "-c",
        '"$0" killed 1; [ $? = 137 ] && exec sleep 100',
        SCENARIOS,
        ranks=3,
        env={"OMPI_MCA_orte_allowed_exit_without_sync": 1},
        status=None,
        timeout=90,
    )
    assert result.returncode != 0
    assert messages(result)[-1].startswith(f"rank 1 ({HOST}) has not reached step 1200")


def test_long_work_that_keeps_alive_is_no_stall():
    scenario("long_work", 2, ranks=3)


def test_a_start_that_never_completes_is_ended():
    [message] = messages(scenario("never_starts", 1, ranks=2, status=1))
    assert message.startswith(f"rank 0 ({HOST}) gave up on MPI's start-up")


@pytest.mark.parametrize(
    ("name", "status", "message"),
    [
        ("refuse_together", 2, "no such file"),
        ("fail_alone", 1, "disk on fire"),
        ("fail_amid_a_sum", 1, "disk on fire"),
    ],
)
def test_an_error_on_one_rank_ends_all_with_its_code(name, status, message):
    assert messages(scenario(name, 2, ranks=3, status=status)) == [f"rank 2 ({HOST}): {message}"]


def test_an_error_on_every_rank_is_printed_once():
    [message] = messages(scenario("refuse_everywhere", ranks=4, status=2))
    assert message.endswith("no such flag")


def test_the_bodys_code_is_the_launchers_and_no_output_is_lost():
    assert scenario("exit_75", ranks=3, status=75).stdout.startswith("0/3 1/3 2/3")


def test_a_lone_process_reports_errors_without_a_rank():
    assert messages(scenario("refuse_together", status=2)) == ["no such file"]
    assert messages(scenario("fail_alone", status=1)) == ["disk on fire"]


def test_processes_that_mpi_does_not_connect_are_refused():
    # As under another MPI's mpirun: the launcher's count is there, but no way to reach it.
    hide_launcher = (
        'exec env -i PATH="$PATH" LD_LIBRARY_PATH="$LD_LIBRARY_PATH" ASAN_OPTIONS="$ASAN_OPTIONS"'
        " OMPI_MCA_ess_singleton_isolated=1 PMI_RANK=$OMPI_COMM_WORLD_RANK PMI_SIZE=4"
        ' "$0" describe'
    )
    result = run("sh", "-c", hide_launcher, SCENARIOS, ranks=4, status=2)
    [message] = messages(result)
    assert "started 4 processes, but MPI reports only 1" in message
    assert "Use the mpirun that belongs to" in message
    assert result.stdout == ""


def test_plain_srun_is_refused_with_the_fix():
    env = SLURM_BATCH_SHELL | {"SLURM_STEP_ID": 0, "SLURM_STEP_NUM_TASKS": 4}
    [message] = messages(scenario("describe", env=env, status=2))
    assert "srun started 4 processes" in message
    assert "srun --mpi=pmix" in message


@pytest.mark.parametrize(
    "env",
    [{}, SLURM_BATCH_SHELL, SLURM_BATCH_SHELL | {"SLURM_STEP_ID": 0, "SLURM_STEP_NUM_TASKS": 1}],
    ids=["shell", "batch shell", "srun -n1"],
)
def test_a_lone_process_runs_without_starting_mpi(env):
    breaks_mpi = {"OMPI_MCA_pml": "absent"}
    assert scenario("describe", env=env | breaks_mpi).stdout == f"0/1 on {HOST}\n"
