#pragma once

#include "ringtrain/device/ops/op.h"
#include "ringtrain/device/ops/operand_check.h"
#include "ringtrain/nn/tape.h"

namespace ringtrain {

namespace detail {

/// Gives a new Variable for the op's output, and runs the op. The op then lets go of the output,
/// so that a backward step that copies the op does not keep it alive.
template <class Operands>
Variable run_forward(Tape& tape, Operands& op, DType dtype, const Shape& shape) {
  Variable output = tape.output(dtype, shape);
  op.output = {output.value};
  tape.backend().run(op);
  op.output = {};
  return output;
}

/// For an op whose output's shape follows from its inputs, but only if those are valid.
template <class Operands>
Shape output_shape_of(const Operands& op) {
  op.validate_inputs(ops::OperandCheck(ops::Op(op).name(), /*host_memory=*/false));
  return op.output_shape();
}

/// The input in the compute type. It fails with the weight's name unless a GEMM of the two fits.
Variable input_for(Tape& tape, const Variable& input, const Parameter& weight);

}  // namespace detail

}  // namespace ringtrain
