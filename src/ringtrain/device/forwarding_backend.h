#pragma once

#include "ringtrain/device/backend.h"

namespace ringtrain {

/// Passes every call on to another backend. Whatever traces or times ops overrides execute().
class ForwardingBackend : public Backend {
 public:
  explicit ForwardingBackend(Backend& device) : device_(device) {}

  const DeviceInfo& info() const override { return device_.info(); }
  std::string check_precision(DType compute) const override {
    return device_.check_precision(compute);
  }
  void disable(FastPath path) override { device_.disable(path); }
  MemoryUse memory_use() const override { return device_.memory_use(); }
  Tensor allocate(DType dtype, Shape shape) override { return device_.allocate(dtype, shape); }
  Tensor allocate_pinned(DType dtype, Shape shape) override {
    return device_.allocate_pinned(dtype, shape);
  }
  std::unique_ptr<Event> make_event() override { return device_.make_event(); }
  std::unique_ptr<Timer> make_timer() override { return device_.make_timer(); }
  void copy(const Tensor& from, const Tensor& to, Stream stream) override {
    device_.copy(from, to, stream);
  }
  std::vector<std::byte> new_group_id() override { return device_.new_group_id(); }
  std::unique_ptr<DeviceCollectives> join_group(const CollectiveGroup& group) override {
    return device_.join_group(group);
  }
  void begin_range(const char* name) override { device_.begin_range(name); }
  void end_range() override { device_.end_range(); }
  bool supports(const ops::Op& op) override { return device_.supports(op); }

 protected:
  void execute(const ops::Op& op) override { device_.execute(op); }

 private:
  Backend& device_;
};

}  // namespace ringtrain
