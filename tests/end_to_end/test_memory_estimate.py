"""`train --dry_run` and `submit` say how much memory a run needs, and how it would fit."""

import json
import re

import pytest

from support.documents import tiny_run
from support.programs import ringtrain

UNITS = {"KiB": 2**10, "MiB": 2**20, "GiB": 2**30, "TiB": 2**40}
# About 7 billion parameters, of which a dry run allocates none.
LARGE = "num_hidden_layers=32,hidden_size=4096,filter_size=14336,num_heads=32,num_key_value_heads=8"
LONG = "sequence_length=1024,global_batch_size=131072"


def size_before(text, words):
    number, unit = re.search(rf"([\d.]+) (\w+){words}", text).groups()
    return float(number) * UNITS[unit]


@pytest.fixture
def submit(story_data, tmp_path):
    def dry_run(job, *flags, status=0):
        train = tiny_run(tmp_path / "run", story_data).arguments(hparams=f"{LARGE},{LONG}")
        return ringtrain("submit", "--dry_run", *job.split(), *train, *flags, status=status).stderr

    return dry_run


@pytest.mark.parametrize(
    ("workload", "flags", "ranks"),
    [
        ("mnist_cnn", [], None),
        ("transformer_small", [], None),
        ("transformer_small", ["--precision=bf16", "--recompute"], None),
        ("transformer_small", ["--strategy=fully_sharded"], 2),
    ],
)
def test_the_estimate_is_near_the_measured_peak(workload, flags, ranks):
    flags = [f"--workload={workload}", "--warmup=1", "--steps=1", "--json", *flags]
    result = json.loads(ringtrain("bench", "train", *flags, ranks=ranks).stdout)
    assert result["estimated_mib"] == pytest.approx(result["peak_rss_mib"], rel=0.2)


def test_a_dry_run_estimates_for_its_ranks_and_writes_nothing(images):
    run = images()
    alone = run.train("--dry_run").stdout
    assert "micro-batch of 50 images" in alone
    assert "It fits: this node has" in alone
    launched = run.train("--dry_run", "--strategy=sharded", ranks=2).stdout
    assert "micro-batch of 25 images" in launched
    assert launched == run.train("--dry_run", "--strategy=sharded", "--worker_gpu=2").stdout
    assert not run.folder.exists()


def test_a_dry_run_refuses_what_train_would(text):
    assert "Did you mean" in text().train("--dry_run", hparams="hiden_size=2", status=2).stderr
    result = text().train("--dry_run", hparams="hidden_size=16384,num_hidden_layers=200", status=2)
    assert "No strategy fits" in result.stdout


@pytest.mark.parametrize(
    ("job", "strategy"),
    [
        ("--nodes=16 --worker_gpu=8 --gpu_memory=80G", "sharded"),
        ("--nodes=4 --worker_gpu=8 --gpu_memory=40G", "hybrid_sharded"),
        ("--nodes=1 --worker_gpu=8 --gpu_memory=24G", "fully_sharded"),
        ("--nodes=4 --ranks_per_node=2 --mem=50G", "fully_sharded"),
        ("--nodes=4 --ranks_per_node=2 --cpus_per_task=25 --mem-per-cpu=1024", "fully_sharded"),
    ],
)
def test_submit_names_flags_with_which_the_job_fits(submit, job, strategy):
    refusal = submit(job, status=2)
    flags = re.search(r"with a micro-batch of [\d,]+ tokens.*:\s+(.*)", refusal)[1].split()
    assert flags[0] == f"--strategy={strategy}"
    accepted = submit(job, *flags)
    assert "It fits" in accepted
    assert size_before(accepted, ", for") == size_before(refusal, ", with a micro-batch")


def test_activations_that_do_not_fit_only_warn(submit):
    said = submit("--worker_gpu=8 --gpu_memory=24G", "--strategy=fully_sharded")
    assert "It does not fit" in said
    assert "gradient_accumulation_steps=" in said


def test_a_whole_node_may_have_gpus_so_its_host_memory_refuses_nothing(submit):
    assert "It does not fit" in submit("--exclusive --ranks_per_node=4 --mem=32G")
    submit("--exclusive --ranks_per_node=4 --mem=32G", "--device=cpu", status=2)


def test_activations_follow_the_micro_batch_and_recomputation(submit):
    def activations(*flags):
        return size_before(submit("--worker_gpu=8", *flags), " of activations")

    whole = activations()
    assert activations("--hparams=gradient_accumulation_steps=2") == pytest.approx(
        whole / 2, rel=0.1
    )
    assert activations("--recompute") < whole / 4


def test_without_a_known_limit_submit_compares_the_strategies(submit):
    said = submit("--worker_gpu=8")
    assert "With --strategy=fully_sharded it would be" in said
    assert "Give --gpu_memory" in said


def test_a_data_set_that_is_yet_to_be_generated_has_the_vocabulary_of_the_flags(
    submit, story_data, tmp_path
):
    def state(vocabulary):
        flags = ["--generate_data", f"--train_text={story_data / 'stories.jsonl'}"]
        flags += [f"--data_dir={tmp_path}", f"--vocab_size={vocabulary}"]
        refusal = submit("--worker_gpu=1 --gpu_memory=40G", *flags, status=2)
        return size_before(refusal, " on each rank")

    assert state(51000) - state(1000) == pytest.approx(50000 * 4096 * 16, rel=0.05)
