#include "ringtrain/device/ops/op.h"

#include "ringtrain/device/ops/operand_check.h"

namespace ringtrain::ops {

const char* Op::name() const {
  return visit([](const auto& operands) -> const char* {
    if constexpr (requires { operands.name(); }) {
      return operands.name();
    } else {
      return operands.name;
    }
  });
}

void Op::validate(bool host_memory) const {
  visit([&](const auto& operands) { operands.validate(OperandCheck(name(), host_memory)); });
}

}  // namespace ringtrain::ops
