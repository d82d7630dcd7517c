"""Time transformers' greedy generation, or tokenizers' encoding, on one thread; prints JSON."""

from __future__ import annotations

import json
import os
import statistics
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch
import transformers as hf


def work_of(task: dict[str, Any]) -> Callable[[], list[list[int]]]:
    tokenizer = hf.AutoTokenizer.from_pretrained(task["model"]).backend_tokenizer

    def encode() -> list[list[int]]:
        # This is the fastest call, because it does not track offsets.
        found = tokenizer.encode_batch_fast(task["texts"], add_special_tokens=False)
        return [encoding.ids for encoding in found]

    if "new_tokens" not in task:
        return encode
    prompts = torch.tensor([ids[: task["prompt_tokens"]] for ids in encode()])
    model = hf.AutoModelForCausalLM.from_pretrained(task["model"], dtype=torch.float32).eval()
    model.generation_config.eos_token_id = None  # No token ends a text early.

    @torch.inference_mode()
    def generate() -> list[list[int]]:
        mask = torch.ones_like(prompts)
        return model.generate(
            prompts, attention_mask=mask, max_new_tokens=task["new_tokens"], do_sample=False
        ).tolist()

    return generate


def main() -> None:
    os.environ["TOKENIZERS_PARALLELISM"] = "false"
    torch.set_num_threads(1)
    task = json.loads(Path(sys.argv[1]).read_text(encoding="utf-8"))
    work = work_of(task)
    seconds = []
    for _ in range(task["repeats"]):
        start = time.perf_counter()
        tokens = work()
        seconds.append(time.perf_counter() - start)
    times = {"step_seconds": statistics.median(seconds), "fastest_step_seconds": min(seconds)}
    print(json.dumps(times | {"id_sums": [sum(ids) for ids in tokens]}))


if __name__ == "__main__":
    main()
