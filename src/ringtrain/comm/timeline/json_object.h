#pragma once

#include <string>
#include <string_view>

#include "ringtrain/core/text.h"

namespace ringtrain {

/// Writes one JSON object. The collectives must build where there is no library except MPI.
class JsonObject {
 public:
  /// A byte that is not UTF-8 becomes U+FFFD.
  JsonObject& add(std::string_view key, std::string_view text);
  JsonObject& add(std::string_view key, double number) { return add_member(key, fixed(number, 3)); }
  JsonObject& add(std::string_view key, std::integral auto number) {
    return add_member(key, std::to_string(number));
  }
  JsonObject& add(std::string_view key, const JsonObject& object) {
    return add_member(key, object.text());
  }

  std::string text() const { return '{' + members_ + '}'; }

 private:
  JsonObject& add_member(std::string_view key, const std::string& value);

  std::string members_;
};

}  // namespace ringtrain
