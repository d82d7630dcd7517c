#pragma once

#include <variant>

#include "ringtrain/device/backend.h"
#include "ringtrain/device/ops/attention.h"
#include "ringtrain/device/ops/elementwise.h"
#include "ringtrain/device/ops/feed_forward.h"
#include "ringtrain/device/ops/layer.h"
#include "ringtrain/device/ops/loss.h"
#include "ringtrain/device/ops/norm.h"
#include "ringtrain/device/ops/optimizer.h"
#include "ringtrain/device/ops/pool.h"
#include "ringtrain/device/ops/rope.h"
#include "ringtrain/device/ops/rows.h"

namespace ringtrain::ops {

template <class... Ops>
std::variant<const Ops*...> pointers_to(List<Ops...>);

/// Any op, as Backend::run() takes it. Like a string_view, it refers to what it was made from, so
/// passing it on copies no tensor's handle.
class Op {
 public:
  using Variant = decltype(pointers_to(ElementwiseOps() + LayerOps() + PoolOps() + NormOps() +
                                       RowOps() + AttentionOps() + RopeOps() + FeedForwardOps() +
                                       LossOps() + OptimizerOps()));
  static constexpr size_t kinds = std::variant_size_v<Variant>;

  template <class Operands>
  static constexpr size_t kind_of = Variant(static_cast<const Operands*>(nullptr)).index();

  template <class Operands>
    requires std::is_constructible_v<Variant, const Operands*>
  Op(const Operands& operands) : operands_(&operands) {}

  size_t kind() const { return operands_.index(); }
  const char* name() const;
  /// Throws an Error unless the operands keep the op's contract.
  void validate(bool host_memory) const;

  /// Null if it is another op.
  template <class Operands>
  const Operands* as() const {
    return kind() == kind_of<Operands> ? std::get<const Operands*>(operands_) : nullptr;
  }
  template <class Visitor>
  auto visit(Visitor visitor) const {
    return std::visit([&](const auto* operands) { return visitor(*operands); }, operands_);
  }

 private:
  Variant operands_;
};

}  // namespace ringtrain::ops
