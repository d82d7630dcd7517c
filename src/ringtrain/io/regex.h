#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

namespace ringtrain {

/// A regular expression over Unicode characters, through ICU. An object serves one thread at a
/// time, and a copy is cheap.
class Regex {
 public:
  /// Refuses an invalid pattern.
  explicit Regex(const std::string& pattern);
  Regex(const Regex& other);
  Regex& operator=(const Regex&) = delete;
  ~Regex();

  /// Appends the matches in a UTF-8 text and the gaps between them, in order. None is empty.
  void split(std::string_view text, std::vector<std::string_view>& pieces);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace ringtrain
