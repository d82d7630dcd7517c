"""What nvcc made of the plugin's kernels, for every architecture that it was built for.

Each check is a function that finds the kernels with a fault. It must find none in the plugin, and
exactly the planted ones in planted.cuh.
"""

import itertools
import re
from fnmatch import fnmatchcase
from pathlib import Path

import pytest

from gpu_build.disassembly import read_kernels
from gpu_build.toolchain import cmake_setting, nvcc
from support.building import CUDA_PLUGIN
from support.programs import run

# The kernels that need no 128-bit loads, as patterns of their names, each with the reason.
SCALAR_KERNELS = {
    "unfused::*": "the fallback for attention is kept simple",
    "advance_guard": "one thread updates a few scalars",
    "sum_blocks": "one block adds up a few partial sums",
    "find_step": "one block reads a few sums per row of a matrix",
    "tally_rows": "one block reads a label and three scores per row",
    "tally_target_rows": "one block reads six scores per row",
    "count_digits": "it sorts indices, one per row",
    "place_by_digit": "it sorts indices, one per row",
}

FUSED_ATTENTION = list(
    itertools.product(
        ("forward_kernel", "query_gradient_kernel", "key_value_gradient_kernel"),
        ("__nv_bfloat16", "float"),
        ("32", "64", "128"),
    )
)
TENSOR_CORE_OPCODES = {"mma.sync": r"HMMA\..*BF16", "ldmatrix": "LDSM", "cp.async": "LDGSTS"}
WIDE_LOAD = r"(LDG|LDGSTS)\..*\b(128|256)\b"
# Where the hardware has no atomic for a type, nvcc makes a loop of compare-and-swap.
FLOAT_ATOMIC = r"(ATOM[GS]?|REDG?)\..*(F16|F32|F64|CAS)"

# These two limits are the same on every architecture from sm_70 on.
MAX_BLOCK_REGISTERS = 64 * 1024
MAX_STATIC_SHARED_BYTES = 48 * 1024


def attention_variant(kernel):
    """An element of FUSED_ATTENTION, or None for other kernels."""
    found = re.match(r"attention::(\w+)<attention::Tiling<(\w+), (\d+)", kernel.name)
    return found and found.groups()


def attention_in(element, kernels):
    return [one for one in kernels if (found := attention_variant(one)) and found[1] == element]


def missing_attention(kernels):
    present = {(kernel.architecture, attention_variant(kernel)) for kernel in kernels}
    architectures = {kernel.architecture for kernel in kernels}
    return set(itertools.product(architectures, FUSED_ATTENTION)) - present


def bf16_attention_without(opcode, kernels):
    bf16 = attention_in("__nv_bfloat16", kernels)
    return [kernel for kernel in bf16 if kernel.architecture >= 80 and not kernel.uses(opcode)]


def fp32_attention_on_tensor_cores(kernels):
    return [kernel for kernel in attention_in("float", kernels) if kernel.uses("HMMA")]


def without_wide_loads(kernels, exempt=()):
    narrow = [kernel for kernel in kernels if not kernel.uses(WIDE_LOAD)]
    return [one for one in narrow if not any(fnmatchcase(one.name, name) for name in exempt)]


def stale_exemptions(kernels, exempt):
    narrow = without_wide_loads(kernels)
    return [name for name in exempt if not any(fnmatchcase(one.name, name) for one in narrow)]


def with_local_memory(kernels):
    return [
        kernel
        for kernel in kernels
        if kernel.uses("STL|LDL") or kernel.resources["STACK"] or kernel.resources["LOCAL"]
    ]


def with_float_atomics(kernels):
    return [kernel for kernel in kernels if kernel.uses(FLOAT_ATOMIC)]


def with_too_many_registers(kernels):
    return [one for one in kernels if one.resources["REG"] * one.max_threads > MAX_BLOCK_REGISTERS]


def with_too_much_shared_memory(kernels):
    def declared_bytes(kernel):
        # From sm_90 on, the figure includes 1 KiB that the system reserves outside the limit.
        return kernel.resources["SHARED"] - (1024 if kernel.architecture >= 90 else 0)

    return [kernel for kernel in kernels if declared_bytes(kernel) > MAX_STATIC_SHARED_BYTES]


def names(kernels):
    return {kernel.name for kernel in kernels}


@pytest.fixture(scope="module")
def plugin(tmp_path_factory):
    kernels = read_kernels(CUDA_PLUGIN, tmp_path_factory.mktemp("plugin"))
    assert kernels, "the plugin has no machine code"
    return kernels


@pytest.fixture(scope="module")
def planted(tmp_path_factory):
    folder = tmp_path_factory.mktemp("planted")
    binary, source = folder / "planted.fatbin", Path(__file__).with_name("planted.cuh")
    options = ["-std=c++20", f"-ccbin={cmake_setting('CMAKE_CXX_COMPILER')}", "--x=cu", "--fatbin"]
    run(nvcc(), *options, "--generate-code=arch=compute_90a,code=sm_90a", source, "-o", binary)
    return read_kernels(binary, folder)


def test_fused_attention_is_compiled_for_each_type_and_head_size(plugin):
    assert missing_attention(plugin) == set()


@pytest.mark.parametrize("instruction", TENSOR_CORE_OPCODES)
def test_bf16_attention_uses_tensor_cores_from_sm_80(plugin, instruction):
    assert attention_in("__nv_bfloat16", plugin)
    assert bf16_attention_without(TENSOR_CORE_OPCODES[instruction], plugin) == []


def test_fp32_attention_keeps_its_precision_off_the_tensor_cores(plugin):
    assert attention_in("float", plugin)
    assert fp32_attention_on_tensor_cores(plugin) == []


def test_kernels_load_128_bits_at_a_time(plugin):
    assert without_wide_loads(plugin, exempt=SCALAR_KERNELS) == []


def test_each_exemption_from_128_bit_loads_is_needed(plugin):
    assert stale_exemptions(plugin, SCALAR_KERNELS) == []


def test_no_kernel_spills_or_uses_local_memory(plugin):
    assert with_local_memory(plugin) == []


def test_no_kernel_uses_atomics_on_floats(plugin):
    assert with_float_atomics(plugin) == []


def test_the_largest_block_of_each_kernel_has_enough_registers(plugin):
    assert with_too_many_registers(plugin) == []


def test_static_shared_memory_fits_every_architecture(plugin):
    assert with_too_much_shared_memory(plugin) == []


def test_a_missing_attention_kernel_is_found(planted):
    missing = {variant for _, variant in missing_attention(planted)}
    assert set(FUSED_ATTENTION) - missing == {
        ("forward_kernel", "__nv_bfloat16", "64"),
        ("query_gradient_kernel", "float", "64"),
    }


@pytest.mark.parametrize("instruction", TENSOR_CORE_OPCODES)
def test_bf16_attention_without_tensor_cores_is_found(planted, instruction):
    (found,) = bf16_attention_without(TENSOR_CORE_OPCODES[instruction], planted)
    assert attention_variant(found) == ("forward_kernel", "__nv_bfloat16", "64")


def test_fp32_attention_on_tensor_cores_is_found(planted):
    (found,) = fp32_attention_on_tensor_cores(planted)
    assert attention_variant(found) == ("query_gradient_kernel", "float", "64")


def test_scalar_loads_are_found_unless_they_are_exempt(planted):
    found = names(without_wide_loads(planted))
    assert found == names(planted) - {"faultless"}
    assert found - names(without_wide_loads(planted, exempt=["loads_*"])) == {"loads_scalars"}


def test_a_stale_exemption_is_found(planted):
    exempt = ["faultless", "loads_scalars", "removed"]
    assert stale_exemptions(planted, exempt) == ["faultless", "removed"]


@pytest.mark.parametrize(
    ("check", "faulty"),
    [
        (with_local_memory, {"spills", "indexes_a_local_array"}),
        (with_float_atomics, {"adds_to_global_memory", "adds_to_shared_memory"}),
        (with_too_many_registers, {"lacks_launch_bounds"}),
        (with_too_much_shared_memory, {"declares_64_kib"}),
    ],
)
def test_a_planted_fault_is_found(planted, check, faulty):
    assert names(check(planted)) == faulty
