"""Data sets of documents, and tiny language models."""

import json
import random

import h5py

from support.programs import ringtrain
from support.training import Run

PROBLEM = "--problem=languagemodel_documents"
TINY_SHAPE = "num_hidden_layers=2,hidden_size=32,filter_size=48,num_heads=4"
TINY_STEPS = "sequence_length=16,global_batch_size=96,learning_rate_schedule=constant"
WORDS = ["one", "two", "three", "four", "fünf", "六", "\n", "\n    ", "(x)"]


def stories(count, seed=0):
    """Texts in which each word tells the next, and that begin and end anywhere."""
    draws = random.Random(seed)
    starts = [(draws.randrange(len(WORDS)), draws.randint(3, 30)) for _ in range(count)]
    return [
        " ".join(WORDS[(first + at) % len(WORDS)] for at in range(size)) for first, size in starts
    ]


def write_jsonl(path, rows):
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return path


def datagen(folder, *flags, **options):
    return ringtrain("datagen", PROBLEM, f"--data_dir={folder}", *flags, **options)


def make_stories(folder):
    raw = write_jsonl(folder / "stories.jsonl", [{"text": text} for text in stories(200)])
    datagen(folder, f"--train_text={raw}", "--vocab_size=300")
    return folder


def stored(folder, name="train/tokens"):
    with h5py.File(folder / "languagemodel_documents.h5") as file:
        return file[name][()].tolist()


def conversations(folder, split="train"):
    """Pairs of the tokens, and of which are answers."""
    tokens, is_answer, sizes = (
        stored(folder, f"{split}/conversations/{name}") for name in ("tokens", "is_answer", "sizes")
    )
    found, first = [], 0
    for size in sizes[::2]:
        found.append((tokens[first : first + size], is_answer[first : first + size]))
        first += size
    return found


def tiny_run(folder, data, model="llama"):
    flags = [PROBLEM, f"--model={model}", f"--hparams_set={model}_tiny", f"--data_dir={data}"]
    return Run(folder, [*flags, "--log_step_count_steps=1"], f"{TINY_SHAPE},{TINY_STEPS}")


def fine_tuning(folder, data, pretrained):
    flags = [PROBLEM, f"--pretrained={pretrained}", f"--data_dir={data}"]
    return Run(folder, [*flags, "--log_step_count_steps=1"], TINY_STEPS)


def make_pretrained(folder, data, model="llama"):
    """A tiny model in Hugging Face's layout, which has learned the stories."""
    run = tiny_run(folder / f"{model}-run", data, model)
    run.train("--train_steps=150", hparams="max_position_embeddings=64")
    ringtrain("export", f"--output_dir={run.folder}", f"--export_dir={folder / model}")
    return folder / model


def evaluation(*flags, **options):
    return json.loads(ringtrain("eval", "--json", *flags, **options).stdout)
