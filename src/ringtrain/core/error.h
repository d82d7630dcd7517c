#pragma once

#include <stdexcept>

#include "ringtrain/core/text.h"

namespace ringtrain {

enum ExitCode : int {
  exit_done = 0,
  exit_failed = 1,
  exit_bad_input = 2,
  exit_stopped = 75,  ///< Stopped on request, with a checkpoint saved.
};

/// A failure. Its message says what happened, where, and what to do.
class Error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// A failure that the user's flags, settings or files caused.
class InputError : public Error {
 public:
  using Error::Error;
};

/// A file that may be valid, but that cannot be read at the moment or by this release.
class UnusableFile : public InputError {
 public:
  using InputError::InputError;
};

/// The file system refused a write. It may accept one later, for example when it has space again.
class WriteError : public Error {
 public:
  using Error::Error;
};

template <class... Parts>
[[noreturn]] void fail(const Parts&... parts) {
  throw Error(concat(parts...));
}

template <class... Parts>
[[noreturn]] void refuse(const Parts&... parts) {
  throw InputError(concat(parts...));
}

/// Checks a contract between two parts of the program. Stays on in release builds.
template <class... Parts>
void require(bool holds, const Parts&... parts) {
  if (!holds) [[unlikely]] {
    fail(parts...);
  }
}

inline ExitCode exit_code_of(const std::exception& error) {
  return dynamic_cast<const InputError*>(&error) != nullptr ? exit_bad_input : exit_failed;
}

}  // namespace ringtrain
