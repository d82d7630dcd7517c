#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "ringtrain/comm/communicator.h"

namespace ringtrain {

enum class Verdict : uint8_t { ok, warning, failure };

/// What one rank found. Ranks that find the same thing should say it in the same words.
struct Finding {
  Verdict verdict = Verdict::ok;
  std::string message;
  std::string fix;  ///< Empty if and only if the verdict is ok. In JSON it is the field "cure".

  /// Splits one of ringtrain's messages, whose first sentence is the cause and whose rest is the
  /// fix.
  static Finding from_message(Verdict verdict, const std::string& message);

  bool operator==(const Finding&) const = default;
};

using Findings = std::vector<Finding>;

template <class... Parts>
Finding ok_finding(const Parts&... parts) {
  return {.message = concat(parts...)};
}

/// Every rank's findings. All ranks hold the same report.
class DoctorReport {
 public:
  /// Rank 0 calls `announce` with each finding's text as soon as it is known, because the same
  /// fault may make a later check hang.
  using Announce = std::function<void(Verdict verdict, const std::string& text)>;

  DoctorReport(Communicator& communicator, Announce announce)
      : communicator_(communicator), announce_(std::move(announce)) {}

  /// Every rank calls this with its own findings. Returns false if any rank's is a failure.
  bool add(const std::string& check, const Findings& own);
  void set_bus_bandwidth(double bytes_per_second) { bus_bandwidth_ = bytes_per_second; }

  int64_t count(Verdict verdict) const;
  std::string summary() const;
  std::string json() const;

 private:
  struct Entry {
    std::string check;
    Finding finding;
    std::vector<int> ranks;
  };

  std::string text_of(const Entry& entry) const;

  Communicator& communicator_;
  Announce announce_;
  std::vector<Entry> entries_;
  std::optional<double> bus_bandwidth_;
};

}  // namespace ringtrain
