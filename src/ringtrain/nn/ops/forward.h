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

/// See Tape::offer_recipe(). The op has let go of its output.
template <class Operands>
void offer_to_run_again(Tape& tape, const Operands& op, const Tensor& output) {
  tape.offer_recipe(output, [op, dtype = output.dtype(), shape = output.shape()](Backend& backend) {
    Operands again = op;
    again.output = backend.allocate(dtype, shape);
    backend.run(again);
    return again.output;
  });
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
