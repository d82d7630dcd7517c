#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "ringtrain/device/stream.h"

namespace ringtrain {

class Communicator;

/// A collective that is in flight. Leave its buffers alone until it is done. Dropping this waits.
class [[nodiscard]] Pending {
 public:
  Pending(Pending&& other) noexcept = default;
  Pending& operator=(Pending&& other) = delete;
  ~Pending();

  /// Advances all collectives without blocking. In host memory they move only inside such calls.
  bool done();
  void wait();

 private:
  friend class Dispatcher;

  struct Work {
    Communicator& communicator;
    std::string name;
    std::optional<int64_t> last_ticket;
    std::unique_ptr<Event> on_gpu;
    std::vector<std::function<void()>> last_steps;
  };

  explicit Pending(std::unique_ptr<Work> work) : work_(std::move(work)) {}

  std::unique_ptr<Work> work_;  ///< Null once it is done
};

}  // namespace ringtrain
