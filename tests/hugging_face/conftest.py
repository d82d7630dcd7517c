import os
from pathlib import Path

import pytest
import torch

from support.programs import ringtrain

torch.set_num_threads(1)
os.environ["TOKENIZERS_PARALLELISM"] = "false"


@pytest.fixture(scope="session")
def published():
    """published(name) is the folder of a model from the hub, which ringtrain downloads."""
    return lambda name: Path(ringtrain("download", name, timeout=900).stdout.strip())
