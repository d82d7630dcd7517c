#include "ringtrain/io/regex.h"

#include <unicode/regex.h>
#include <unicode/utf8.h>

#include "ringtrain/core/error.h"
#include "ringtrain/core/quoting.h"

namespace ringtrain {

struct Regex::State {
  explicit State(std::shared_ptr<const icu::RegexPattern> compiled) : pattern(std::move(compiled)) {
    UErrorCode status = U_ZERO_ERROR;
    matcher.reset(pattern->matcher(status));
    require(U_SUCCESS(status) != 0, "ICU cannot make a matcher: ", u_errorName(status));
    // A long run of spaces needs more than the default for backtracking.
    matcher->setStackLimit(1 << 30, status);
  }

  std::shared_ptr<const icu::RegexPattern> pattern;
  std::unique_ptr<icu::RegexMatcher> matcher;
  icu::UnicodeString text;  ///< ICU matches UTF-16 much faster than UTF-8
};

Regex::Regex(const std::string& pattern) {
  UErrorCode status = U_ZERO_ERROR;
  std::shared_ptr<const icu::RegexPattern> compiled(
      icu::RegexPattern::compile(icu::UnicodeString::fromUTF8(pattern), 0, status));
  if (U_FAILURE(status) != 0) {
    refuse("the regular expression ", printable(pattern.substr(0, 300)), " is not valid (",
           u_errorName(status), ")");
  }
  state_ = std::make_unique<State>(std::move(compiled));
}

Regex::Regex(const Regex& other) : state_(std::make_unique<State>(other.state_->pattern)) {}

Regex::~Regex() = default;

void Regex::split(std::string_view text, std::vector<std::string_view>& pieces) {
  const auto size = static_cast<int32_t>(text.size());
  state_->text = icu::UnicodeString::fromUTF8(text);
  icu::RegexMatcher& matcher = state_->matcher->reset(state_->text);

  const auto* bytes = reinterpret_cast<const uint8_t*>(text.data());
  int32_t byte = 0;
  int32_t unit = 0;
  const auto take_until = [&](int32_t end_unit) {
    const int32_t first = byte;
    while (unit < end_unit && byte < size) {
      UChar32 character = 0;
      U8_NEXT_OR_FFFD(bytes, byte, size, character);  // NOLINT(bugprone-inc-dec-in-conditions)
      unit += U16_LENGTH(character);
    }
    if (byte > first) pieces.push_back(text.substr(first, byte - first));
  };
  UErrorCode status = U_ZERO_ERROR;
  while (matcher.find(status) != 0) {
    take_until(matcher.start(status));
    take_until(matcher.end(status));
  }
  if (U_FAILURE(status) != 0) refuse("cannot split a text into words (", u_errorName(status), ").");
  take_until(INT32_MAX);
}

}  // namespace ringtrain
