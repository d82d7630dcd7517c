"""gpt2 and llama on emulated GPUs give what they give on the CPU."""

import pytest

from gpu_emulator.emulated import emulator
from support.documents import fine_tuning, make_pretrained, make_stories, write_jsonl
from support.programs import ringtrain

HPARAMS = (
    "attention_dropout=0.1,optimizer=momentum,learning_rate_constant=0.05,global_batch_size=64"
)


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    return make_stories(tmp_path_factory.mktemp("stories"))


@pytest.fixture(scope="module", params=["gpt2", "llama"])
def model(request, data):
    return make_pretrained(data, data, request.param)


@pytest.mark.parametrize(
    ("order", "precision", "lora_rank", "strategy"),
    [
        ("forward", "fp32", 0, "mirrored"),
        ("reverse", "fp32", 2, "mirrored"),
        ("reverse", "bf16", 0, "mirrored"),
        ("forward", "bf16", 2, "mirrored"),
        ("forward", "bf16", 0, "fully_sharded"),
        ("reverse", "bf16", 2, "fully_sharded"),
    ],
)
def test_fine_tuning_follows_the_cpu(data, model, tmp_path, order, precision, lora_rank, strategy):
    tolerance = 1e-5 if precision == "fp32" else 2**-7
    flags, hparams = (
        ["--train_steps=4", f"--precision={precision}"],
        f"{HPARAMS},lora_rank={lora_rank}",
    )
    on_cpu, on_gpus = (fine_tuning(tmp_path / name, data, model) for name in ("cpu", "gpus"))
    on_cpu.train(*flags, hparams=hparams)
    flags += ["--device=cuda", "--recompute", f"--strategy={strategy}"]
    on_gpus.train(*flags, hparams=hparams, ranks=2, env=emulator(order))
    for split in "train", "eval":
        assert on_gpus.losses(split) == pytest.approx(
            on_cpu.losses(split), rel=tolerance, abs=tolerance
        )


def test_prompts_are_completed_as_on_the_cpu(model, tmp_path):
    prompts = write_jsonl(
        tmp_path / "prompts", [{"prompt": text} for text in ("one", "two three four", "")]
    )
    flags = [
        f"--pretrained={model}",
        f"--decode_from_file={prompts}",
        "--decode_hparams=extra_length=6,beam_size=2",
    ]
    on_cpu = ringtrain("decode", *flags).stdout
    assert "three four" in on_cpu
    assert ringtrain("decode", *flags, "--device=cuda", env=emulator()).stdout == on_cpu
