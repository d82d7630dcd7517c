#pragma once

#include "ringtrain/core/error.h"
#include "ringtrain/device/operands.h"

namespace ringtrain::ops {

/// Holds one op's operands to its contract. Every error names the op.
class OperandCheck {
 public:
  /// Without `host_memory` the host cannot read the tensors, so it checks only what it knows of
  /// their values without reading them.
  OperandCheck(const char* op, bool host_memory) : op_(op), host_memory_(host_memory) {}

  template <class... Parts>
  void that(bool holds, const Parts&... parts) const {
    require(holds, op_, ": ", parts...);
  }

  void tensor(const char* name, const Tensor& tensor, DType dtype, const Shape& shape) const;
  /// The same for a tensor that may be absent.
  void optional(const char* name, const Tensor& tensor, DType dtype, const Shape& shape) const;
  /// It has the type and the shape of `model`.
  void like(const char* name, const Tensor& tensor, const Tensor& model) const;
  /// Any shape with that many elements.
  void flat(const char* name, const Tensor& tensor, DType dtype, int64_t elements) const;
  void axes(const char* name, const Tensor& tensor, size_t count) const;
  /// The tensor's type, which must be fp32 or bf16.
  DType compute_type(const char* name, const Tensor& tensor) const;
  /// int32 [rows], each in [lowest, limit).
  void indices(const char* name, const Tensor& tensor, int64_t rows, int64_t lowest,
               int64_t limit) const;
  void dropout(const Dropout& dropout, int64_t rows) const;
  void sequences(const char* name, const Sequences& sequences, int64_t rows) const;
  /// Both are valid, and have the same count. `reason` says who needs their lengths to agree.
  void same_lengths(const Sequences& one, const Sequences& other, const char* reason) const;

 private:
  const char* op_;
  bool host_memory_;
};

}  // namespace ringtrain::ops
