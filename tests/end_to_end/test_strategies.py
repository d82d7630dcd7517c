"""Other ways to exchange gradients give what the plain one gives."""

import h5py
import numpy as np
import pytest

EVERY_STEP = ["--train_steps=12", "--log_step_count_steps=1"]
SHARDED = "--strategy=sharded"
CLIPPED = "clip_grad_norm=0.5"


@pytest.mark.parametrize(
    ("ranks", "flags"),
    [(2, []), (3, ["--fusion_threshold=0"]), (3, ["--allreduce=ring"]), (2, ["--allreduce=mpi"])],
)
def test_sharded_equals_mirrored(text, ranks, flags):
    mirrored, sharded = text("mirrored"), text("sharded")
    mirrored.train(*EVERY_STEP, hparams=CLIPPED)
    sharded.train(*EVERY_STEP, SHARDED, *flags, hparams=CLIPPED, ranks=ranks)
    assert sharded.losses() == pytest.approx(mirrored.losses(), rel=2e-5)
    assert sharded.losses("eval") == pytest.approx(mirrored.losses("eval"), rel=2e-5)


@pytest.mark.parametrize("precision", ["fp32", "bf16"])
def test_a_sharded_checkpoint_holds_the_whole_optimizer(text, precision):
    # Two terms have one sum in either order, so here the strategies give the same bits.
    mirrored, sharded = text("mirrored"), text("sharded")
    mirrored.train(*EVERY_STEP, f"--precision={precision}", ranks=2)
    for steps, strategy in ((5, "sharded"), (9, "sharded"), (12, "mirrored")):
        flags = [f"--train_steps={steps}", f"--strategy={strategy}", f"--precision={precision}"]
        sharded.train(*flags, ranks=2)
    assert sharded.arrays() == mirrored.arrays()


@pytest.mark.parametrize("flags", [[], ["--allreduce=mpi"], ["--allreduce=ring", SHARDED]])
def test_compressed_gradients_stay_close(images, flags):
    exact, rounded = images("exact"), images("rounded")
    exact.train(*EVERY_STEP)
    rounded.train(*EVERY_STEP, "--gradient_compression=bf16", *flags, ranks=2)
    assert rounded.losses() == pytest.approx(exact.losses(), rel=1e-3)
    with h5py.File(exact.checkpoint()) as one, h5py.File(rounded.checkpoint()) as other:
        name = "parameters/conv/weight"
        assert not np.allclose(one[name], other[name], rtol=0, atol=1e-7)


def test_without_shared_memory_auto_warns_and_goes_on(images, tmp_path):
    env = {"OMPI_MCA_osc_sm_backing_directory": tmp_path / "absent"}
    shared, apart = images("shared"), images("apart")
    assert "cannot share" not in shared.train(*EVERY_STEP, ranks=2).stderr
    assert apart.train(*EVERY_STEP, ranks=2, env=env).stderr.count("cannot share") == 1
    assert apart.arrays() == shared.arrays()
    refused = images().train("--allreduce=shared_memory", ranks=2, env=env, status=2)
    assert "--allreduce=auto works without shared memory" in refused.stderr
