"""Makes the sample files of a format version: python3 make_samples.py version-2

A released version's folder is never changed. Every later release must open its data sets, give its
evaluations, and go on from its checkpoints with the same batches and losses.

A file gets the oldest version that can hold it, so main() lists what each version added.
"""

import json
import shutil
import sys
import tempfile
from pathlib import Path

HERE = Path(__file__).resolve().parent
sys.path.insert(0, str(HERE.parent))
from support.documents import stories, write_jsonl  # noqa: E402
from support.programs import ringtrain  # noqa: E402
from support.training import Run, write_mnist, write_targets, write_translations  # noqa: E402

CNN = "num_filters=1,hidden_size=4,batch_size=3"
TRANSFORMER = (
    "num_hidden_layers=1,hidden_size=4,filter_size=4,num_heads=2,batch_size=30,"
    "learning_rate_warmup_steps=4,learning_rate_constant=0.2"
)
LLAMA = (
    "num_hidden_layers=1,hidden_size=4,filter_size=4,num_heads=2,num_key_value_heads=1,lora_rank=1,"
    "sequence_length=8,batch_size=16,learning_rate_schedule=constant,learning_rate_constant=0.05"
)


def write_samples(samples, scratch, runs):
    samples.mkdir(parents=True)
    expected = {}
    for problem, model, hparams, raw in runs:
        flags = [f"--problem={problem}", f"--data_dir={scratch}"]
        shutil.copy(ringtrain("datagen", *flags, *raw).stdout.strip(), samples)
        run = Run(scratch / samples.name / problem, [*flags, f"--model={model}"], hparams)
        run.train("--train_steps=3")
        (samples / problem).mkdir()
        for path in run.checkpoint(), *run.folder.glob("frozen.h5"):
            shutil.copy(path, samples / problem)
        run.train("--train_steps=8", "--log_step_count_steps=1")
        expected[problem] = {
            "model": model,
            "hparams": hparams,
            "eval": run.metrics("eval")[0],
            "next_losses": run.losses()[1:],
        }
    (samples / "expected.json").write_text(json.dumps(expected, indent=2) + "\n")


def main(name):
    # Checkpoints record the data's folder, which should say nothing of whose machine this is.
    with tempfile.TemporaryDirectory(dir="/tmp", prefix="samples-") as scratch_name:
        scratch = Path(scratch_name)
        if name == "version-1":
            runs = [
                ("image_mnist", "mnist_cnn", CNN, [f"--tmp_dir={write_mnist(scratch, 10, 4)}"]),
                ("translate_text", "transformer", TRANSFORMER, write_translations(scratch, 20, 4)),
            ]
            write_samples(HERE / name, scratch, runs)
        elif name == "version-2":
            for kind in ("regression", "multi_label"):
                raw = [f"--train_images={write_targets(scratch / 'own.h5', kind, 10, 4)}"]
                write_samples(HERE / name / kind, scratch, [("image_hdf5", "mnist_cnn", CNN, raw)])
        elif name == "version-3":
            rows = [{"text": text} for text in stories(8)] + [
                {"prompt": "one", "completion": " two"}
            ] * 4
            raw = [f"--train_text={write_jsonl(scratch / 'rows.jsonl', rows)}", "--vocab_size=264"]
            problem = "languagemodel_documents"
            write_samples(HERE / name / "llama_lora", scratch, [(problem, "llama", LLAMA, raw)])
            raw = [*write_translations(scratch, 20, 4)[1:], f"--tokenizer={scratch / problem}.h5"]
            runs = [("translate_text", "transformer", TRANSFORMER, raw)]
            write_samples(HERE / name / "byte_level", scratch, runs)
        else:
            sys.exit(f"There are no samples for {name}. Add them to main().")


if __name__ == "__main__":
    main(sys.argv[1])
