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

/// An allocation failed. A caller that knows which setting asked for it can replace the advice.
class OutOfMemory : public Error {
 public:
  OutOfMemory(const std::string& cause, const std::string& advice)
      : Error(cause + ' ' + advice), cause_bytes_(cause.size()) {}

  std::string cause() const { return {what(), cause_bytes_}; }

 private:
  size_t cause_bytes_;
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

/// What to tell the user. The standard library's own text for a failed allocation says nothing.
inline std::string message_of(const std::exception& error) {
  const bool is_memory = dynamic_cast<const std::bad_alloc*>(&error) != nullptr ||
                         dynamic_cast<const std::length_error*>(&error) != nullptr;
  return is_memory ? "out of memory. Ask for more, as with sbatch's --mem or `ulimit -v`, or use a "
                     "smaller batch, model or input."
                   : error.what();
}

/// Runs `work`, and gives this advice if it runs out of memory.
template <class Work>
auto advising_on_memory(const std::string& advice, const Work& work) {
  try {
    return work();
  } catch (const OutOfMemory& error) {
    throw OutOfMemory(error.cause(), advice);
  } catch (const std::bad_alloc&) {
    throw OutOfMemory("out of memory.", advice);
  }
}

inline ExitCode exit_code_of(const std::exception& error) {
  return dynamic_cast<const InputError*>(&error) != nullptr ? exit_bad_input : exit_failed;
}

}  // namespace ringtrain
