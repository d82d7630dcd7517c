#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "ringtrain/device/stream.h"

namespace ringtrain {

class Communicator;

/// A collective that is in flight. Do not touch its buffers until it is done.
///
/// The destructor waits for the collective, even while an exception is propagating. So declare a
/// Pending after its buffers and its Communicator, which must outlive it.
class [[nodiscard]] Pending {
 public:
  Pending(Pending&& other) noexcept = default;
  Pending& operator=(Pending&& other) = delete;
  ~Pending();

  /// Advances all collectives without blocking, and returns whether this one is done. Collectives
  /// in host memory make progress only inside such calls.
  bool done();
  /// If the collective cannot be finished, this ends the job, because the buffers are still in use.
  void wait();

 private:
  friend class Dispatcher;

  struct Work {
    Communicator& communicator;
    std::string name;
    std::optional<int64_t> last_ticket;
    std::unique_ptr<Event> gpu_event;
    bool gpu_event_recorded = false;
    /// What the host does once the collectives have finished.
    std::vector<std::function<void()>> last_steps;

    /// Marks the end of the work that is queued on the GPU, unless it is marked already.
    void record_gpu_event();
    bool collectives_finished() const;
    void wait();
    void wait_while_unwinding();
  };

  explicit Pending(std::unique_ptr<Work> work) : work_(std::move(work)) {}

  std::unique_ptr<Work> work_;  ///< Null once it is done
};

}  // namespace ringtrain
