#pragma once

#include "ringtrain/device/operands.h"

/// An op is a struct of operands. Its comment gives the formula, `name` is what errors and the
/// timeline call it, and validate() states its shapes and types to an OperandCheck. Backend::run()
/// calls that for every backend, so kernels check nothing. It is a template only so that one
/// source file compiles it, and not each file that includes the op.
///
/// "T" is fp32 or bf16, and is the same throughout one op. Sums are accumulated in fp32 or better.
/// Every tensor is dense, and aligned only to its element. An op writes only its outputs and what
/// its contract says that it may clobber. Any count of rows, images or sequences may be zero:
/// outputs that do not have that axis are still written, so an overwritten parameter gradient
/// becomes zero.
namespace ringtrain::ops {

/// Each header of this folder ends with the list of its ops, and op.h joins the lists.
template <class... Ops>
struct List {
  template <class... Others>
  List<Ops..., Others...> operator+(List<Others...>) const;
};

}  // namespace ringtrain::ops
