#pragma once

#include <nlohmann/json.hpp>

#include "ringtrain/core/error.h"
#include "ringtrain/core/files.h"
#include "ringtrain/core/hparams.h"

/// Slow to compile: include it in sources, never in headers.
namespace ringtrain {

using Json = nlohmann::ordered_json;

/// Refuses text that is invalid or beyond the limits on nesting and keys, and names `source`.
Json parse_json(std::string_view text, std::string_view source, bool allow_comments = false);
/// For a vocabulary or an index, whose objects have any number of keys. It sorts them.
Json parse_large_json(std::string_view text, std::string_view source);
/// For a line or a file that may be damaged.
Json parse_json_or_null(std::string_view text);
/// For a file that may also be missing or unreadable.
Json read_json_or_null(const Path& file);

/// On one line unless indented. A byte that is not UTF-8, as in an odd path, becomes U+FFFD.
inline std::string to_text(const Json& json, int indent = -1) {
  return json.dump(indent, ' ', false, Json::error_handler_t::replace);
}

/// Null if `object` is no object, or has no such key.
inline const Json& member(const Json& object, const char* key) {
  static const Json null;
  const auto found = object.find(key);
  return found == object.end() ? null : *found;
}

/// A short form of any value, for a message.
std::string abbreviated(const Json& json);

inline Json json_of(const HParams::Value& value) {
  return std::visit([](const auto& typed) { return Json(typed); }, value);
}

inline Json json_of(const HParams::Values& values) {
  Json object = Json::object();
  for (const auto& [name, value] : values) object[name] = json_of(value);
  return object;
}

inline HParams::Value hparam_from(const Json& value, const std::string& name) {
  if (value.is_boolean()) return value.get<bool>();
  if (value.is_number_integer()) return value.get<int64_t>();
  if (value.is_number()) return value.get<double>();
  if (value.is_string()) return value.get<std::string>();
  refuse(name, " must be a number, text, true or false.");
}

}  // namespace ringtrain
