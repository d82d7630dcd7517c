#pragma once

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "ringtrain/device/collectives.h"
#include "ringtrain/device/fast_paths.h"
#include "ringtrain/device/operands.h"
#include "ringtrain/device/stream.h"

namespace ringtrain {

namespace ops {
class Op;
}

struct BackendOptions {
  int threads = 1;                    ///< On the CPU
  bool allow_tf32 = false;            ///< On a GPU
  double wait_timeout_seconds = 600;  ///< Zero for none
  bool cache_memory = true;           ///< See CachingAllocator
};

struct DeviceInfo {
  std::string kind;  ///< "cpu", "cuda" or "reference"
  std::string name;  ///< The processor's or the card's
  std::string uuid;  ///< Empty except for a GPU
  /// Whether the host can follow the pointers of this backend's tensors.
  bool host_memory = true;
  size_t memory_bytes = 0;                       ///< Of a GPU
  std::map<std::string, std::string> libraries;  ///< Names and the versions that are loaded
  std::string bus_id;  ///< A GPU's PCI address, which the MIG slices of one card share
  std::set<FastPath> disabled;

  bool uses(FastPath path) const { return !disabled.contains(path); }
};

/// In bytes, since the backend was opened. Both are zero where a backend does not count.
struct MemoryUse {
  size_t peak_allocated = 0;  ///< The most that live tensors have asked for at one time
  size_t peak_reserved = 0;   ///< The most that the allocator has held at one time
};

/// One device: its memory, its streams, and the ops that models are made of (see ops/).
///
/// Ops are queued on Stream::compute and may return before they have run. They are deterministic:
/// the same operands, device and thread count give the same bits. For use by one thread.
class Backend {
 public:
  virtual ~Backend() = default;

  virtual const DeviceInfo& info() const = 0;
  /// Refuses a compute type that the device cannot run. Returns a warning if it runs slowly, and
  /// otherwise an empty text.
  virtual std::string check_precision(DType compute) const = 0;

  /// Turns a fast path off from now on. Only a GPU has any to turn off.
  virtual void disable(FastPath /*path*/) {}
  virtual MemoryUse memory_use() const { return {}; }

  /// The contents are arbitrary.
  virtual Tensor allocate(DType dtype, Shape shape) = 0;
  /// Host memory that copy() can use while the host continues. Allocating it is slow.
  virtual Tensor allocate_pinned(DType dtype, Shape shape) = 0;
  virtual std::unique_ptr<Event> make_event() = 0;
  /// Only a GPU provides it; the host's work can be timed with a Stopwatch.
  virtual std::unique_ptr<Timer> make_timer();
  /// Queues a copy between tensors of equal byte size, each from allocate() or allocate_pinned().
  virtual void copy(const Tensor& from, const Tensor& to, Stream stream) = 0;

  /// Only devices with a library of collectives (NCCL) provide these two.
  virtual std::vector<std::byte> new_group_id();
  virtual std::unique_ptr<DeviceCollectives> join_group(const CollectiveGroup& group);

  /// Names a nested span of work for profilers. `name` is a literal.
  virtual void begin_range(const char* /*name*/) {}
  virtual void end_range() {}

  /// Validates the op, and queues it.
  void run(const ops::Op& op);
  /// Whether the backend has a kernel of its own for these operands, whose outputs may be absent.
  /// Without one a CPU runs the reference's kernel, and a GPU fails.
  virtual bool supports(const ops::Op& op) = 0;

  void fill_zero(const Tensor& values);
  /// to = from * scale, from uint8, fp32 or bf16 into fp32 or bf16.
  void convert(const Tensor& from, float scale, const Destination& to);

 protected:
  /// The op is valid.
  virtual void execute(const ops::Op& op) = 0;

  friend class ForwardingBackend;
};

/// A named span of work, for as long as this lives.
class ProfilerRange {
 public:
  ProfilerRange(Backend& backend, const char* name) : backend_(backend) {
    backend_.begin_range(name);
  }
  ProfilerRange(const ProfilerRange&) = delete;
  ProfilerRange& operator=(const ProfilerRange&) = delete;
  ~ProfilerRange() { backend_.end_range(); }

 private:
  Backend& backend_;
};

}  // namespace ringtrain
