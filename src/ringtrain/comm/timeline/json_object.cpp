#include "ringtrain/comm/timeline/json_object.h"

#include <iomanip>
#include <locale>

namespace ringtrain {

JsonObject& JsonObject::add(std::string_view key, std::string_view text) {
  const auto& utf8 =
      std::use_facet<std::codecvt<char32_t, char8_t, std::mbstate_t>>(std::locale::classic());
  std::string quoted = "\"";
  while (!text.empty()) {
    std::mbstate_t state{};
    const auto* first = reinterpret_cast<const char8_t*>(text.data());
    const int length = utf8.length(state, first, first + text.size(), 1);
    if (length == 0) {
      quoted += "\\ufffd";
    } else if (*first < ' ' || *first == '"' || *first == '\\') {
      quoted += concat("\\u", std::hex, std::setfill('0'), std::setw(4), int{*first});
    } else {
      quoted += text.substr(0, length);
    }
    text.remove_prefix(std::max(length, 1));
  }
  return add_member(key, quoted + '"');
}

JsonObject& JsonObject::add_member(std::string_view key, const std::string& value) {
  members_.append(members_.empty() ? "\"" : ",\"").append(key).append("\":").append(value);
  return *this;
}

}  // namespace ringtrain
