from pathlib import Path

from spack.package import EnvironmentModifications, conflicts, depends_on, version
from spack_repo.builtin.build_systems.cmake import CMakePackage
from spack_repo.builtin.build_systems.cuda import CudaPackage


class Ringtrain(CMakePackage, CudaPackage):
    """Data-parallel training on HPC clusters, on CPUs and NVIDIA GPUs."""

    # Spack clones the checkout that holds this recipe.
    git = Path(__file__).resolve().parents[6].as_uri()

    version("main", branch="main")

    depends_on("c", type="build")
    depends_on("cxx", type="build")
    depends_on("cmake@3.22:", type="build")
    depends_on("cli11@2.1:", type="build")
    depends_on("nlohmann-json@3.10:", type="build")

    depends_on("mpi@3.1:")
    depends_on("hdf5@1.10:")
    depends_on("icu4c@60:")
    depends_on("libarchive@3.4:")
    depends_on("onednn@2.6: cpu_runtime=omp")
    depends_on("sentencepiece@0.1.97:")
    depends_on("xxhash@0.8:")
    depends_on("zlib-api")
    depends_on("curl", type="run")

    depends_on("cuda@12:", when="+cuda")
    depends_on("cudnn@9", when="+cuda")
    for architecture in CudaPackage.cuda_arch_values:
        depends_on(f"nccl cuda_arch={architecture}", when=f"+cuda cuda_arch={architecture}")

    conflicts("%gcc@:11", msg="ringtrain needs GCC 12 or later.")
    conflicts("cuda_arch=none", when="+cuda", msg="Name your GPUs, such as cuda_arch=80,90.")

    def cmake_args(self) -> list:
        arguments = [
            self.define("RINGTRAIN_TESTS", False),
            self.define_from_variant("RINGTRAIN_CUDA", "cuda"),
        ]
        if self.spec.satisfies("+cuda"):
            architectures = list(self.spec.variants["cuda_arch"].value)
            arguments.append(self.define("CMAKE_CUDA_ARCHITECTURES", architectures))
        return arguments

    def setup_run_environment(self, env: EnvironmentModifications) -> None:
        # The batch scripts find the installation through this variable.
        env.set("RINGTRAIN_ROOT", self.prefix)
        env.prepend_path("PYTHONPATH", self.prefix.lib.python)
