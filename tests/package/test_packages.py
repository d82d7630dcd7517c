"""What cpack makes, used far from the checkout; and ringtrain as a part of another project."""

import json
import re
import shlex
import shutil
import sys
import tarfile

import pytest

from support.programs import BUILD, SOURCE, run
from support.training import TINY_CNN, write_mnist


@pytest.fixture(scope="module")
def packages(tmp_path_factory):
    folder = tmp_path_factory.mktemp("packages")
    run("cpack", "--config", BUILD / "CPackConfig.cmake", "-B", folder, cwd=BUILD)
    return folder


@pytest.fixture(scope="module")
def prefix(packages):
    (archive,) = packages.glob("*.tar.gz")
    with tarfile.open(archive) as opened:
        opened.extractall(packages / "unpacked here")
    (folder,) = (packages / "unpacked here").iterdir()
    return folder


@pytest.fixture(scope="module")
def data_dir(prefix, tmp_path_factory):
    folder = tmp_path_factory.mktemp("data")
    flags = ["--problem=image_mnist", f"--tmp_dir={write_mnist(folder)}", f"--data_dir={folder}"]
    run(prefix / "bin/ringtrain", "datagen", *flags)
    return folder


def build(source, folder, *options):
    run("cmake", "-S", source, "-B", folder, "-G", "Ninja", *options)
    run("cmake", "--build", folder, "--parallel", 2, timeout=850)


def example(name, prefix, tmp_path):
    source = prefix / "share/ringtrain/examples" / name
    build(source, tmp_path / "build", f"-DCMAKE_PREFIX_PATH={prefix}")
    return tmp_path / "build" / name


def test_nothing_in_the_package_leads_back_to_the_checkout(prefix):
    assert not [
        path
        for path in prefix.rglob("*")
        if path.is_symlink() and not path.resolve().is_relative_to(prefix)
    ]
    loaded = run("ldd", prefix / "bin/ringtrain").stdout
    assert str(prefix) in loaded
    assert str(BUILD) not in loaded
    assert not [path for path in prefix.rglob("*.cmake") if str(SOURCE) in path.read_text()]


def test_the_package_trains_and_python_reads_the_checkpoint(prefix, data_dir, tmp_path):
    flags = [
        "--problem=image_mnist",
        "--model=mnist_cnn",
        f"--hparams={TINY_CNN}",
        "--train_steps=3",
    ]
    run(
        prefix / "bin/ringtrain",
        "train",
        *flags,
        f"--data_dir={data_dir}",
        "--output_dir=run",
        ranks=2,
        cwd=tmp_path,
    )
    script = prefix / "share/ringtrain/examples/read_checkpoint.py"
    printed = run(sys.executable, script, tmp_path / "run/checkpoint-3.h5").stdout
    assert printed.startswith("mnist_cnn on image_mnist, step 3\n")
    assert "logits/weight (10, 16)" in printed


def test_the_allreduce_example_prints_its_sums(prefix, tmp_path):
    program = example("allreduce", prefix, tmp_path)
    assert run(program, ranks=3).stdout == "The sums over 3 ranks: 6 60\n"
    assert run(program).stdout == "The sums over 1 ranks: 1 10\n"


def test_the_collectives_load_mpi_and_no_library_of_the_trainer(prefix):
    library = prefix / "lib/libringtrain_comm.so"
    loaded = run("ldd", library).stdout
    assert "libmpi" in loaded
    assert re.findall(r"libringtrain\S* =>", loaded) == ["libringtrain_compute.so =>"]
    assert not re.findall(r"lib(hdf5|dnnl|g?omp\b|sentencepiece|icu|archive)", loaded)


@pytest.mark.parametrize("place", ["package", "build folder"])
@pytest.mark.parametrize("library", ["ringtrain", "ringtrain_comm"])
def test_a_program_links_without_cmake(prefix, tmp_path, place, library):
    root = prefix if place == "package" else BUILD
    source = SOURCE / "examples/allreduce/main.cpp"
    folders = [f"-I{root}/include", f"-L{root}/lib", f"-Wl,-rpath,{root}/lib"]
    libraries = [f"-l{library}", "-lringtrain_compute"]
    run("c++", "-std=c++20", source, "-o", tmp_path / "sums", *folders, *libraries)
    assert run(tmp_path / "sums", ranks=2).stdout == "The sums over 2 ranks: 3 30\n"


def test_the_training_loop_learns_the_same_on_any_ranks(prefix, data_dir, tmp_path):
    program = example("training_loop", prefix, tmp_path)

    def loss(steps, ranks=None):
        return float(run(program, data_dir, steps, ranks=ranks).stdout.split()[-1])

    assert loss(10, ranks=3) == pytest.approx(loss(10), rel=1e-4)
    assert loss(10) < 0.9 * loss(1)


def test_a_users_own_program_has_every_command(prefix, data_dir, tmp_path):
    source = shutil.copytree(prefix / "share/ringtrain/examples/usr_dir", tmp_path / "source")
    (source / "main.cpp").write_text(
        "#include <ringtrain/training.h>\n"
        "int main(int argc, char** argv) { return ringtrain::run_program(argc, argv); }\n"
    )
    (source / "CMakeLists.txt").write_text(
        "cmake_minimum_required(VERSION 3.22)\nproject(own CXX)\n"
        "find_package(ringtrain 0.1 REQUIRED)\n"
        "add_executable(own main.cpp deep_cnn.cpp)\n"
        "target_link_libraries(own ringtrain::ringtrain)\n"
    )
    build(source, tmp_path / "build", f"-DCMAKE_PREFIX_PATH={prefix}")
    own = tmp_path / "build" / "own"
    flags = [
        "--problem=image_mnist",
        "--model=deep_cnn",
        f"--data_dir={data_dir}",
        f"--output_dir={tmp_path / 'run'}",
        "--train_steps=2",
    ]
    assert str(own) in run(own, "submit", "--dry_run", "train", *flags).stdout
    assert run(own, "train", "--worker_gpu=2", *flags).stdout.startswith("step 2:")


def test_the_deb_names_its_dependencies_and_puts_the_program_in_path(packages):
    if not shutil.which("dpkg-shlibdeps"):
        pytest.skip("a .deb is made only where dpkg-dev is installed")
    (deb,) = packages.glob("*.deb")
    depends = run("dpkg-deb", "--field", deb, "Depends").stdout
    assert [name for name in ("openmpi-bin", "libdnnl", "libhdf5") if name not in depends] == []
    assert (
        "./usr/bin/ringtrain -> /opt/ringtrain/bin/ringtrain" in run("dpkg-deb", "-c", deb).stdout
    )


@pytest.mark.parametrize(
    ("line", "offers"),
    [
        ("ringtrain tr", ["train"]),
        ("ringtrain bench s", ["scaling", "sendrecv"]),
        ("ringtrain train --warm", ["--warm_start_from"]),
        ("ringtrain submit --nodes=2 train --problem=image_m", ["image_mnist"]),
        ("ringtrain train --precision=", ["fp32", "bf16"]),
        ("ringtrain bench train --workload mn", ["mnist_cnn"]),
        ("ringtrain train --output_dir=", []),
    ],
)
def test_bash_completes(prefix, line, offers):
    script = """source "$0"; COMP_LINE=$2 COMP_POINT=${#2}
        _ringtrain "$1" "${2##*[ =]}"; echo "${COMPREPLY[@]}" """
    completion = prefix / "share/bash-completion/completions/ringtrain"
    assert (
        run("bash", "-c", script, completion, prefix / "bin/ringtrain", line).stdout.split()
        == offers
    )


def compile_options(folder, source):
    """For each file of the libraries, the options that decide what the compiler reads."""
    chosen = {"-DNDEBUG", "-DRINGTRAIN_BUILT_CUDA=0", "-DRINGTRAIN_BUILT_CUDA=1"}  # By the user.
    options = {}
    for entry in json.loads((folder / "compile_commands.json").read_text()):
        if re.search(r"/ringtrain(_comm|_compute)?\.dir/", entry["command"]):
            words = shlex.split(entry["command"].replace("-isystem ", "-I"))
            kept = {word for word in words if word.startswith(("-I", "-D", "-std", "-fopenmp"))}
            if entry["file"].startswith(f"{source}/src/"):
                name = entry["file"].removeprefix(str(source))
                options[name] = {word.replace(str(source), "") for word in kept - chosen}
    return options


def test_fetch_content_builds_the_library_without_our_tests(tmp_path):
    origin = tmp_path / "origin"
    left_out = shutil.ignore_patterns(".git", "build", "build-*")
    shutil.copytree(SOURCE, origin, ignore=left_out)
    git = ["git", "-C", origin, "-c", "user.name=test", "-c", "user.email=test@localhost"]
    for words in ("init", "-b", "main"), ("add", "."), ("commit", "-m", "All"):
        run(*git, *words)
    (tmp_path / "CMakeLists.txt").write_text(
        "cmake_minimum_required(VERSION 3.22)\nproject(user CXX)\ninclude(FetchContent)\n"
        f'FetchContent_Declare(ringtrain GIT_REPOSITORY "file://{origin}" GIT_TAG main)\n'
        "FetchContent_MakeAvailable(ringtrain)\n"
        'add_executable(sums "${ringtrain_SOURCE_DIR}/examples/allreduce/main.cpp")\n'
        "target_link_libraries(sums PRIVATE ringtrain::comm)\n"
        "add_library(trainer OBJECT trainer.cpp)\n"
        "set_target_properties(trainer PROPERTIES OPTIMIZE_DEPENDENCIES ON)\n"
        "target_link_libraries(trainer PRIVATE ringtrain::ringtrain)\n"
    )
    # The second header has moved, so it exists only in the build folder.
    (tmp_path / "trainer.cpp").write_text(
        "#include <ringtrain/training.h>\n#include <ringtrain/data/problems.h>\n"
    )
    folder = tmp_path / "build"
    options = ["-DRINGTRAIN_CUDA=OFF", "-DCMAKE_EXPORT_COMPILE_COMMANDS=ON"]
    options.append("-DCMAKE_SUPPRESS_REGENERATION=ON")  # Or a dry run of Ninja stops at that step.
    run("cmake", "-S", tmp_path, "-B", folder, "-G", "Ninja", *options)
    assert not (folder / "_deps/ringtrain-build/tests").exists()

    # The training library takes minutes to compile. It is enough that Ninja has all of its
    # inputs, and would compile it as the build under test did.
    assert re.search(r"Linking.*libringtrain\.so\.0", run("ninja", "-C", folder, "-n").stdout)
    fetched = compile_options(folder, folder / "_deps/ringtrain-src")
    assert "/src/ringtrain/cli/train.cpp" in fetched
    assert fetched == compile_options(BUILD, SOURCE)

    run("cmake", "--build", folder, "--parallel", 2, "--target", "sums", "trainer", timeout=850)
    assert run(folder / "sums", ranks=2).stdout == "The sums over 2 ranks: 3 30\n"
