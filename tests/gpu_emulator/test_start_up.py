"""Which device the program takes, and what it says when it cannot have a GPU."""

import re

import pytest

from gpu_emulator.emulated import FOLDER, emulator
from support import programs
from support.doctor import doctor

REFUSED = 2


def refusal(train, *flags, **options):
    run = train(*flags, status=REFUSED, **options)
    assert not list(run.output.glob("checkpoint*"))
    return " ".join(run.stderr.split())


def devices_of(run):
    return [counts["device"] for counts in run.counts()]


def test_ranks_take_the_visible_gpus_in_order(train):
    run = train(ranks=2, steps=1, env=emulator(devices=8) | {"CUDA_VISIBLE_DEVICES": "6,5,1,0"})
    assert devices_of(run) == [6, 5]


def test_a_rank_that_sees_only_its_own_gpu_takes_it(train):
    own_gpu = 'CUDA_VISIBLE_DEVICES=$((3 - ${OMPI_COMM_WORLD_RANK:-$PMI_RANK})) exec "$0" "$@"'
    run = train(ranks=2, steps=1, wrapper=("sh", "-c", own_gpu), env=emulator())
    assert devices_of(run) == [3, 2]


@pytest.mark.parametrize("allreduce", ["nccl", "mpi"])
def test_two_ranks_on_one_gpu_are_named(train, allreduce):
    message = refusal(train, f"--allreduce={allreduce}", ranks=3, env=emulator(devices=2))
    assert len(re.findall(r"ranks 0 and 2 on \S+ would share one GPU \(GPU-\w+", message)) == 1


MIG = emulator(devices=2, faults="mig_slices")


def test_mig_slices_of_one_card_are_refused_before_nccl_starts(train):
    message = refusal(train, ranks=2, env=MIG)
    named = r"ranks 0 and 1 on \S+ have MIG slices of one GPU \(PCI bus id 0000:17:00\.0\)"
    assert len(re.findall(named, message)) == 1
    assert "--allreduce=mpi" in message


def test_doctor_reports_mig_slices_of_one_card(tmp_path):
    doctor(tmp_path, ranks=2, env=MIG, status=1).find("allreduce", "failure", "MIG slices")


def test_nccl_itself_decides_on_mig_slices_if_the_user_allows_them(train):
    run = train(ranks=2, env=MIG | {"NCCL_MULTI_RANK_GPU_ENABLE": 1}, status=1)
    assert "ncclCommInitRank failed: invalid usage" in run.stderr
    assert "NCCL_NVLS_ENABLE=0" in run.stderr


@pytest.mark.parametrize(("ranks", "allreduce"), [(1, "auto"), (2, "mpi")])
def test_mig_slices_train_without_nccl(train, ranks, allreduce):
    run = train(f"--allreduce={allreduce}", ranks=ranks, steps=1, env=MIG)
    assert sorted(devices_of(run)) == list(range(ranks))


@pytest.mark.parametrize(("allreduce", "algorithm"), [("auto", "Tree"), ("ring", "Ring")])
def test_the_users_nccl_algo_holds_unless_the_ring_is_asked_for(train, allreduce, algorithm):
    env = emulator() | {"NCCL_ALGO": "Tree"}
    run = train(f"--allreduce={allreduce}", ranks=2, steps=1, env=env)
    assert [counts["nccl_algorithm"] for counts in run.counts()] == [algorithm] * 2


def test_the_plugin_calls_nothing_that_races_with_getenv_in_nccls_threads():
    plugin = emulator()["RINGTRAIN_CUDA_PLUGIN"]
    symbols = programs.run("nm", "--dynamic", "--undefined-only", plugin).stdout
    called = set(re.findall(r" U (\w+)", symbols))
    assert "ncclCommInitRank" in called
    assert not called & {"setenv", "unsetenv", "putenv", "clearenv"}


def test_auto_takes_a_gpu_and_says_why(train):
    run = train(device="auto", steps=1, env=emulator())
    assert re.search(r"on cuda \(Emulated GPU.*because 4 GPUs are visible", run.stderr)
    assert run.counts()[0]["kernels"] > 0


@pytest.mark.parametrize(
    ("environment", "reason"),
    [
        (emulator(faults="no_driver"), "there is no NVIDIA driver"),
        (emulator(devices=0), "the NVIDIA driver shows no GPU"),
        (emulator() | {"CUDA_VISIBLE_DEVICES": "-1"}, "CUDA_VISIBLE_DEVICES=-1 hides every GPU"),
        (emulator() | {"CUDA_VISIBLE_DEVICES": ""}, "CUDA_VISIBLE_DEVICES= hides every GPU"),
    ],
)
def test_auto_takes_the_cpu_and_says_why(train, environment, reason):
    run = train(device="auto", steps=1, env=environment)
    assert re.search(f"on cpu .*because {reason}", run.stderr)


@pytest.mark.parametrize("variable", ["CUDA_VISIBLE_DEVICES", "SLURM_JOB_GPUS"])
def test_auto_refuses_the_cpu_when_the_job_was_given_gpus(train, variable):
    message = refusal(train, device="auto", env=emulator(faults="no_driver") | {variable: "0"})
    assert f"this job was given GPUs ({variable}=0)" in message
    assert "--device=cpu" in message


LIBRARY = str(FOLDER / "libgpu_emulator.so")


@pytest.mark.parametrize(
    ("settings", "parts"),
    [
        ({"faults": "no_driver"}, ["no NVIDIA driver", "Run on a GPU node"]),
        ({"faults": "stub_driver"}, ["stub", "LD_LIBRARY_PATH"]),
        ({"driver_version": 11080}, ["supports CUDA up to 11.8", "update the driver"]),
        ({"capability": 60}, ["is sm_60", LIBRARY, "newer GPU"]),
        (
            {"cudnn_version": 8907},
            ["built with cuDNN 9.", "8.9.7 is loaded", LIBRARY, "Load cuDNN"],
        ),
        (
            {"cudnn_version": 90000},
            ["built with cuDNN 9.", "9.0.0 is loaded", LIBRARY, "Load cuDNN"],
        ),
        (
            {"runtime_version": 11080},
            ["built with CUDA 1", "11.8.0 is loaded", LIBRARY, "Load CUDA"],
        ),
    ],
    ids=str,
)
def test_what_is_missing_or_too_old_is_named_with_its_fix(train, settings, parts):
    message = refusal(train, env=emulator(**settings))
    for part in parts:
        assert part in message


def test_another_release_that_will_work_is_reported_once(train):
    run = train(ranks=2, steps=1, env=emulator(nccl_version=29901))
    message = " ".join(run.stderr.split())
    assert (
        len(re.findall(r"built with NCCL 2\.\d+\.\d+, but 2\.99\.1 is loaded from /", message)) == 1
    )


def test_bf16_below_sm_80_is_refused_and_fp32_works(train):
    message = refusal(train, "--precision=bf16", env=emulator(capability=75))
    assert "bf16 needs a GPU of sm_80 or later" in message
    assert "--precision=fp32" in message
    train(steps=1, env=emulator(capability=75))
