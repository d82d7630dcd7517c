#pragma once

#include <array>
#include <functional>
#include <tuple>

#include "ringtrain/device/ops/op.h"

namespace ringtrain::ops {

/// A backend's kernels, by op. A kernel is a function of the backend's `Context`, if it has one,
/// and of the op. Each file of kernels adds its own, so a new op is declared in no backend's
/// header.
template <class... Context>
class KernelTable {
 public:
  template <class... Kernels>
  void add(Kernels... kernels) {
    (add_if(kernels, [](const auto&...) { return true; }), ...);
  }

  /// For a kernel that takes only the operands of which `suits` approves.
  template <class... Parameters, class Suits>
  void add_if(void (*kernel)(Parameters...), Suits suits) {
    using Operands =
        std::decay_t<std::tuple_element_t<sizeof...(Context), std::tuple<Parameters...>>>;
    entries_[Op::kind_of<Operands>] = {
        [=](Context... context, const Op& op) { kernel(context..., *op.as<Operands>()); },
        [=](Context... context, const Op& op) { return suits(context..., *op.as<Operands>()); }};
  }

  bool has(Context... context, const Op& op) const {
    const Entry& entry = entries_[op.kind()];
    return entry.run && entry.suits(context..., op);
  }
  void run(Context... context, const Op& op) const { entries_[op.kind()].run(context..., op); }

 private:
  struct Entry {
    std::function<void(Context..., const Op&)> run;
    std::function<bool(Context..., const Op&)> suits;
  };

  std::array<Entry, Op::kinds> entries_;
};

}  // namespace ringtrain::ops
