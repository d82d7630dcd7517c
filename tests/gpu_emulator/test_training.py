"""`ringtrain train` on emulated GPUs gives what it gives on the CPU."""

import json
import shutil

import numpy as np
import pytest

from gpu_emulator.emulated import ORDERS, emulator
from support.programs import SOURCE, ringtrain
from support.training import write_targets

MODELS = ("mnist_cnn", "transformer")
FP32 = 1e-5
# Eight bits of precision, rounded at other places than on the CPU.
BF16 = 2**-7
FULLY = "--strategy=fully_sharded"
DEEP = {"num_hidden_layers": 2}  # Four blocks, so that each place in the buffers is used twice


def agree(run, expected, tolerance=FP32):
    assert run.losses().keys() >= expected.losses().keys() >= {("train", 8), ("eval", 8)}
    for key, loss in expected.losses().items():
        assert run.losses()[key] == pytest.approx(loss, rel=tolerance), key
    np.testing.assert_allclose(run.weights(8), expected.weights(8), rtol=0, atol=tolerance)


@pytest.mark.parametrize("order", ORDERS)
@pytest.mark.parametrize("allreduce", ["nccl", "ring", "mpi", "reduce_to_one"])
@pytest.mark.parametrize("ranks", [2, 3])
@pytest.mark.parametrize("model", MODELS)
def test_several_gpus_match_one_cpu(train, on_cpu, model, ranks, allreduce, order):
    run = train(f"--allreduce={allreduce}", model=model, ranks=ranks, env=emulator(order))
    agree(run, on_cpu(model))
    assert sorted(counts["device"] for counts in run.counts()) == list(range(ranks))
    for counts in run.counts():
        assert (counts["nccl_collectives"] >= 8) == (allreduce in ("nccl", "ring"))
        assert counts["nccl_algorithm"] == ("Ring" if allreduce == "ring" else "")


@pytest.mark.parametrize("order", ORDERS)
@pytest.mark.parametrize("allreduce", ["nccl", "mpi"])
def test_sharded_gpus_match_one_cpu(train, on_cpu, allreduce, order):
    flags = ["--strategy=sharded", f"--allreduce={allreduce}"]
    agree(train(*flags, model="transformer", ranks=3, env=emulator(order)), on_cpu("transformer"))


@pytest.mark.parametrize("order", ORDERS)
@pytest.mark.parametrize(
    ("ranks", "flags"),
    [
        (3, [FULLY]),
        (2, [FULLY, "--allreduce=mpi", "--recompute"]),
        (4, ["--strategy=hybrid_sharded", "--shard_group_size=2"]),
    ],
)
def test_fully_sharded_gpus_match_one_cpu(train, on_cpu, ranks, flags, order):
    flags = [*flags, "--save_checkpoints_steps=3"]
    options = {"ranks": ranks, "env": emulator(order), "gradient_accumulation_steps": 2}
    run = train(*flags, model="transformer", **DEEP, **options)
    expected = on_cpu("transformer", "--save_checkpoints_steps=3", **DEEP)
    agree(run, expected)
    np.testing.assert_allclose(run.weights(3), expected.weights(3), rtol=0, atol=FP32)


@pytest.mark.parametrize(("side", "order"), [("before", "reverse"), ("after", "forward")])
def test_full_sharding_goes_wrong_without_the_waits_around_nccl(train, on_cpu, side, order):
    env = emulator(order, faults=f"drop_waits_{side}_collectives")
    run = train(FULLY, model="transformer", ranks=2, env=env, status=None, **DEEP)
    right = on_cpu("transformer", "--save_checkpoints_steps=3", **DEEP).losses()["train", 4]
    assert run.losses()["train", 4] != pytest.approx(right, rel=10 * FP32)


@pytest.mark.parametrize("order", ORDERS)
@pytest.mark.parametrize("strategy", ["mirrored", "sharded", "fully_sharded"])
def test_compressed_gradients_stay_close_to_the_cpu(train, on_cpu, strategy, order):
    flags = [f"--strategy={strategy}", "--gradient_compression=bf16"]
    agree(train(*flags, ranks=2, env=emulator(order)), on_cpu("mnist_cnn"), BF16)


@pytest.mark.parametrize("order", ORDERS)
@pytest.mark.parametrize("model", MODELS)
def test_bf16_matches_the_cpu(train, on_cpu, model, order):
    run = train("--precision=bf16", model=model, ranks=2, env=emulator(order))
    agree(run, on_cpu(model, "--precision=bf16"), BF16)
    assert not np.allclose(run.weights(8), on_cpu(model).weights(8), rtol=0, atol=FP32)


def test_the_residual_example_matches_the_cpu(train, on_cpu, tmp_path):
    ignore = shutil.ignore_patterns(".*", "deep_cnn*")
    folder = shutil.copytree(SOURCE / "examples/usr_dir", tmp_path / "usr", ignore=ignore)
    usr, bf16 = f"--usr_dir={folder}", "--precision=bf16"
    exact = on_cpu("small_resnet", usr, learning_rate_constant=0.01)

    def error_of(run):
        return np.linalg.norm(run.weights(8) - exact.weights(8))

    # In bf16 some ReLUs and maxima flip on each device, so both are measured against fp32.
    error_on_cpu = error_of(on_cpu("small_resnet", usr, bf16, learning_rate_constant=0.01))
    for order in ORDERS:
        options = {"ranks": 2, "env": emulator(order), "learning_rate_constant": 0.01}
        agree(train(usr, model="small_resnet", **options), exact)
        assert error_of(train(usr, bf16, model="small_resnet", **options)) < 1.5 * error_on_cpu


@pytest.mark.parametrize("kind", ["regression", "multi_label"])
def test_float_targets_and_their_metrics_match_the_cpu(train, on_cpu, tmp_path, kind):
    def evaluation(run):
        return json.loads((run.output / "metrics.jsonl").read_text().splitlines()[-1])

    problem, raw = "--problem=image_hdf5", write_targets(tmp_path / "own.h5", kind)
    ringtrain("datagen", problem, f"--train_images={raw}", f"--data_dir={tmp_path}")
    for precision, tolerance in ("fp32", FP32), ("bf16", BF16):
        flags = [problem, f"--precision={precision}"]
        expected = on_cpu("mnist_cnn", *flags, data=tmp_path)
        for order in ORDERS:
            run = train(*flags, data=tmp_path, ranks=2, env=emulator(order))
            agree(run, expected, tolerance)
            if precision == "fp32":
                assert evaluation(run) == pytest.approx(evaluation(expected), rel=FP32, abs=FP32)


@pytest.mark.parametrize("order", ORDERS)
def test_adam_with_accumulation_and_empty_shares_matches_the_cpu(train, on_cpu, order):
    hparams = {
        "optimizer": "adam",
        "learning_rate_constant": 0.001,
        "global_batch_size": 2,
        "gradient_accumulation_steps": 2,
    }
    agree(train(ranks=3, env=emulator(order), **hparams), on_cpu("mnist_cnn", **hparams))


@pytest.mark.parametrize("devices", [("cpu", "cuda"), ("cuda", "cpu")], ids="-then-".join)
@pytest.mark.parametrize("model", MODELS)
def test_a_checkpoint_resumes_on_the_other_device(train, on_cpu, model, devices):
    first = train(model=model, device=devices[0], steps=4, env=emulator())
    second = train(model=model, device=devices[1], output=first.output, env=emulator())
    assert "checkpoint-4.h5" in second.stderr
    agree(second, on_cpu(model))


@pytest.mark.parametrize(("side", "order"), [("before", "reverse"), ("after", "forward")])
def test_training_goes_wrong_without_the_waits_around_nccl(train, on_cpu, side, order):
    # The program itself may notice at the end, when it finds that the replicas differ.
    faults = f"drop_waits_{side}_collectives"
    run = train(ranks=2, env=emulator(order, faults=faults), status=None)
    right = on_cpu("mnist_cnn").losses()["train", 4]
    assert run.losses()["train", 4] != pytest.approx(right, rel=10 * FP32)


def growth(train, *flags, **options):
    """What 5 more steps add to each rank's counts, in runs that report only at their end."""
    short, long = (
        train(*flags, steps=steps, report_every=steps, ranks=2, env=emulator(), **options).counts()
        for steps in (5, 10)
    )
    assert len(short) == len(long) == 2
    return [
        {name: after[name] - before[name] for name in before if name != "nccl_algorithm"}
        for before, after in zip(short, long, strict=True)
    ]


@pytest.mark.parametrize(
    ("model", "flags"), [("mnist_cnn", []), ("transformer", []), ("transformer", [FULLY])]
)
def test_a_steady_nccl_step_neither_synchronizes_nor_allocates(train, model, flags):
    # A batch of a new shape may need new blocks, so here each is the whole training set.
    for added in growth(train, "--allreduce=nccl", *flags, model=model, global_batch_size=1000):
        assert added["kernels"] > 5
        assert added["nccl_collectives"] > 5
        assert added["blocking_synchronizations"] == 0
        assert added["polled_synchronizations"] == 0
        assert added["allocations"] == 0


def test_a_step_through_host_memory_is_counted_as_synchronizing(train):
    for added in growth(train, "--allreduce=mpi"):
        assert added["polled_synchronizations"] >= 5
