"""The rules of docs/architecture.md that a compiler does not enforce."""

import re

from support.programs import SOURCE

LIBRARY = SOURCE / "src" / "ringtrain"
ORDER = [
    "core",
    "job",
    "device",
    "io",
    "backends/reference",
    "backends/self_check",
    "backends/cpu",
    "backends/cuda",
    "trace",
    "comm",
    "nn",
    "models",
    "tokenizer",
    "data",
    "decode",
    "parallel",
    "checkpoint",
    "train",
    "predict",
    "cluster",
    "tpu",
    "health",
    "doctor",
    "usr",
    "html",
    "report",
    "tune",
    "status",
    "bench",
    "cli",
    "public",
]
NEEDS_NO_LIBRARIES = {
    "core",
    "job",
    "device",
    "backends/reference",
    "backends/self_check",
    "backends/cuda",
    "nn",
    "models",
}
HOME_OF_HEADER = {
    r"mpi\.h": "comm",
    r"hdf5\.h|H5.*|zlib\.h|xxhash\.h|archive.*\.h|unicode/.*": "io",
    r"sentencepiece.*": "tokenizer",
    r"oneapi/.*|omp\.h": "backends/cpu",
    r"cuda.*|cublas.*|cudnn.*|nccl\.h|nvtx3/.*": "backends/cuda",
    r"CLI/.*": "cli",
}


def folder_of(path):
    if "/" not in path:
        return "public"
    (folder,) = (name for name in ORDER if path.startswith(f"{name}/"))
    return folder


def includes(pattern):
    """(file, its folder, what it includes)"""
    found = [
        (path, folder_of(str(path.relative_to(LIBRARY))), name)
        for path in LIBRARY.rglob("*")
        if path.suffix in {".h", ".cpp", ".cu", ".cuh"}
        for name in re.findall(f"^#include {pattern}", path.read_text(), re.MULTILINE)
    ]
    assert found
    return found


def test_a_folder_includes_only_folders_before_it():
    for path, folder, name in includes(r'"ringtrain/(.*)"'):
        other = folder_of(name)
        assert ORDER.index(other) <= ORDER.index(folder), f"{path} includes {name}"
        if folder in NEEDS_NO_LIBRARIES:
            assert other in NEEDS_NO_LIBRARIES, f"{path} includes {name}"


def test_the_reference_page_names_every_public_layer_and_op():
    headers = [LIBRARY / "nn/ops.h", *(LIBRARY / "nn/ops").glob("*.h")]
    code = "".join(header.read_text() for header in headers)
    code = re.sub(r"namespace detail \{.*?// namespace detail", "", code, flags=re.DOTALL)
    ops = re.findall(r"^(?:inline )?(?:Variable|Loss|NormedSum) (\w+\()", code, re.MULTILINE)
    layers = re.findall(r"^  (\w+)\(Parameters& ", (LIBRARY / "nn/layers.h").read_text(), re.M)
    assert {"add(", "linear(", "GroupNorm"} <= {*ops, *layers}
    page = (SOURCE / "docs/layers.md").read_text()
    assert [name for name in ops + layers if name not in page] == []


def test_each_library_stays_in_its_folder():
    for path, folder, name in includes(r"<(.*)>"):
        if path == LIBRARY / "mpi.h":  # Only programs that use MPI themselves include it.
            continue
        for pattern, home in HOME_OF_HEADER.items():
            assert folder == home or not re.fullmatch(pattern, name), f"{path} includes {name}"
        assert not (name.startswith("nlohmann") and folder in NEEDS_NO_LIBRARIES), path
