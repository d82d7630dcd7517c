#include "ringtrain/device/ops/operand_check.h"

#include <algorithm>

namespace ringtrain::ops {
namespace {

std::string describe(const Tensor& tensor) {
  return tensor ? concat(name_of(tensor.dtype()), ' ', tensor.shape()) : "absent";
}

}  // namespace

void OperandCheck::tensor(const char* name, const Tensor& tensor, DType dtype,
                          const Shape& shape) const {
  if (tensor.dtype() == dtype && tensor.shape() == shape) return;
  fail(op_, ": ", name, " is ", describe(tensor), " but must be ", name_of(dtype), ' ', shape);
}

void OperandCheck::optional(const char* name, const Tensor& tensor, DType dtype,
                            const Shape& shape) const {
  if (tensor) this->tensor(name, tensor, dtype, shape);
}

void OperandCheck::like(const char* name, const Tensor& tensor, const Tensor& model) const {
  this->tensor(name, tensor, model.dtype(), model.shape());
}

void OperandCheck::flat(const char* name, const Tensor& tensor, DType dtype,
                        int64_t elements) const {
  if (tensor && tensor.dtype() == dtype && tensor.elements() == elements) return;
  this->tensor(name, tensor, dtype, {elements});
}

void OperandCheck::axes(const char* name, const Tensor& tensor, size_t count) const {
  if (tensor.shape().sizes().size() == count) return;
  fail(op_, ": ", name, " is ", describe(tensor), " but must have ", count, " axes");
}

DType OperandCheck::compute_type(const char* name, const Tensor& tensor) const {
  if (!tensor || (tensor.dtype() != DType::fp32 && tensor.dtype() != DType::bf16)) {
    fail(op_, ": ", name, " is ", describe(tensor), " but must be fp32 or bf16");
  }
  return tensor.dtype();
}

void OperandCheck::indices(const char* name, const Tensor& tensor, int64_t rows, int64_t lowest,
                           int64_t limit) const {
  this->tensor(name, tensor, DType::int32, {rows});
  if (const auto max_value = tensor.max_value()) {
    that(*max_value < limit, "the batch's ", name, " go up to ", *max_value,
         ", outside the range of ", limit, " entries. The model is too small for this data set.");
    return;
  }
  if (!host_memory_) return;
  const auto* indices = tensor.data<int32_t>();
  for (int64_t row = 0; row < rows; ++row) {
    const int32_t index = indices[row];
    that(index >= lowest && index < limit, name, '[', row, "] is ", index,
         ", outside the range of ", limit, " entries");
  }
}

void OperandCheck::dropout(const Dropout& dropout, int64_t rows) const {
  that(dropout.rate >= 0 && dropout.rate < 1, "the dropout rate ", dropout.rate,
       " is outside [0, 1)");
  if (dropout.rate > 0) tensor("dropout.row_keys", dropout.row_keys, DType::int64, {rows});
}

void OperandCheck::sequences(const char* name, const Sequences& sequences, int64_t rows) const {
  const int64_t count = sequences.count();
  that(count >= 0, name, " have no offsets");
  tensor(name, sequences.offsets, DType::int32, {count + 1});
  if (!host_memory_) return;
  const auto* offsets = sequences.offsets.data<int32_t>();
  that(offsets[0] == 0 && offsets[count] <= rows, name, " cover the rows from ", offsets[0], " to ",
       offsets[count], " but must start at 0 and end by ", rows);
  for (int64_t index = 0; index < count; ++index) {
    const int64_t length = offsets[index + 1] - offsets[index];
    that(length > 0 && length <= sequences.longest, name, ": number ", index, " has ", length,
         " rows but must have 1 to ", sequences.longest);
  }
}

void OperandCheck::same_lengths(const Sequences& one, const Sequences& other,
                                const char* reason) const {
  const auto* offsets = one.offsets.data<int32_t>();
  const bool same =
      host_memory_ ? std::equal(offsets, offsets + one.count() + 1, other.offsets.data<int32_t>())
                   : one.longest == other.longest;
  that(same, reason, " needs queries and keys of the same lengths");
}

}  // namespace ringtrain::ops
