"""A job checks its GPU's kernels before it trains, and each fast path has a switch."""

import json

import numpy as np
import pytest

from gpu_emulator.emulated import emulator

BF16 = "--precision=bf16"
FAST_PATHS = ("fused_attention", "wide_access", "fused_qkv", "fused_bias")


def on_rank_1(setting):
    """A wrapper that gives one rank one more environment variable."""
    return ("sh", "-c", f'[ "$OMPI_COMM_WORLD_RANK" = 0 ] || export {setting}; exec "$@"', "sh")


def record(run):
    return json.loads((run.output / "run.json").read_text())


def one_line(run):
    return " ".join(run.stderr.split())


def test_a_working_gpu_passes_without_a_word(train):
    run = train(BF16, model="transformer", steps=1, env=emulator())
    assert (record(run)["self_check"], record(run)["disabled_fast_paths"]) == ("passed", [])
    assert "self-check" not in run.stderr


def test_all_ranks_fall_back_when_one_has_wrong_fused_attention(train):
    options = {"model": "transformer", "ranks": 2}
    wrapper = on_rank_1("RINGTRAIN_EMULATOR_FAULTS=wrong_mma")
    run = train(BF16, wrapper=wrapper, env=emulator(), **options)

    assert one_line(run).count("warning: the GPU's self-check found that on rank 1") == 1
    assert "fused attention gave" in record(run)["self_check"]
    assert record(run)["disabled_fast_paths"] == ["fused_attention"]
    # The same bits show that rank 0, whose GPU is sound, has fallen back too.
    unfused = train(BF16, env=emulator() | {"RINGTRAIN_CUDA_DISABLE": "fused_attention"}, **options)
    np.testing.assert_array_equal(run.weights(8), unfused.weights(8))
    assert not np.array_equal(run.weights(8), train(BF16, env=emulator(), **options).weights(8))


def test_a_launch_that_the_gpu_refuses_makes_attention_fall_back(train):
    environment = emulator(faults="shared_memory_refused")
    run = train(BF16, model="transformer", steps=1, env=environment, hidden_size=128, num_heads=1)
    assert "fused attention could not run: cudaFuncSetAttribute" in record(run)["self_check"]
    assert record(run)["disabled_fast_paths"] == ["fused_attention"]


def test_fused_attention_that_crashes_a_gpu_ends_the_job_and_names_the_switch(train):
    options = {"model": "transformer", "ranks": 2, "steps": 1}
    options["wrapper"] = on_rank_1("RINGTRAIN_EMULATOR_FAULTS=mma_loses_context")
    run = train(BF16, env=emulator(), status=1, **options)
    assert "an illegal memory access" in one_line(run)
    assert "Start the job again with RINGTRAIN_CUDA_DISABLE=fused_attention" in one_line(run)
    assert not run.output.exists()

    advised = emulator() | {"RINGTRAIN_CUDA_DISABLE": "fused_attention"}
    assert record(train(BF16, env=advised, **options))["self_check"] == "passed"


def test_any_other_mismatch_stops_the_job_and_names_the_op(train):
    wrapper = on_rank_1("RINGTRAIN_EMULATOR_FAULTS=wrong_shuffles")
    run = train(model="transformer", wrapper=wrapper, ranks=2, env=emulator(), status=1)
    assert "self-check failed: cross-entropy gave" in one_line(run)
    assert "rank 1" in run.stderr
    assert not run.output.exists()


def test_the_self_check_can_be_turned_off(train):
    environment = emulator(faults="wrong_mma") | {"RINGTRAIN_CUDA_SELF_CHECK": 0}
    run = train(BF16, model="transformer", steps=1, env=environment)
    assert (record(run)["self_check"], record(run)["disabled_fast_paths"]) == ("off", [])


@pytest.mark.parametrize("path", FAST_PATHS)
def test_a_switch_on_one_rank_turns_a_fast_path_off_on_all(train, on_cpu, path):
    wrapper = on_rank_1(f"RINGTRAIN_CUDA_DISABLE={path}")
    run = train(model="transformer", wrapper=wrapper, ranks=2, env=emulator())
    assert record(run)["disabled_fast_paths"] == [path]
    np.testing.assert_allclose(run.weights(8), on_cpu("transformer").weights(8), rtol=0, atol=1e-5)


@pytest.mark.parametrize(
    ("model", "path", "count"),
    [
        ("transformer", "fused_attention", "kernels"),
        ("transformer", "fused_bias", "kernels"),
        ("transformer", "fused_qkv", "gemms"),
        ("mnist_cnn", "fused_bias", "kernels"),
    ],
)
def test_without_a_fusion_there_are_more_launches(train, model, path, count):
    def launches(disabled):
        settings = {"RINGTRAIN_CUDA_DISABLE": disabled, "RINGTRAIN_CUDA_SELF_CHECK": 0}
        return train(model=model, steps=1, env=emulator() | settings).counts()[0][count]

    assert launches(path) > launches("")


@pytest.mark.parametrize(
    ("variable", "value", "message"),
    [
        ("RINGTRAIN_CUDA_DISABLE", "wide_access, fused_atention", "Did you mean fused_attention?"),
        ("RINGTRAIN_CUDA_SELF_CHECK", "never", "must be 0 or 1"),
    ],
)
def test_a_wrong_setting_is_refused(train, variable, value, message):
    run = train(env=emulator() | {variable: value}, status=2)
    assert variable in run.stderr
    assert message in one_line(run)
