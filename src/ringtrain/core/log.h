#pragma once

#include <string_view>

#include "ringtrain/core/text.h"

namespace ringtrain {

/// Writes "ringtrain: message" to standard error in one piece, whichever rank this is.
void print_diagnostic(std::string_view message);

/// Progress and diagnostics on standard error. Only one rank of a job prints them.
class Log {
 public:
  explicit Log(bool speaks = true);

  template <class... Parts>
  void info(const Parts&... parts) {
    if (speaks_) line(concat(parts...));
  }

  template <class... Parts>
  void warn(const Parts&... parts) {
    info("warning: ", parts...);
  }

  /// Whether the output goes to a terminal, where a status line can be drawn.
  bool interactive() const { return interactive_; }
  /// Replaces the terminal's last line; the next message or an empty text erases it.
  void status(std::string_view text);

 private:
  void line(std::string_view message);

  bool speaks_;
  bool interactive_;
  bool status_shown_ = false;
};

}  // namespace ringtrain
