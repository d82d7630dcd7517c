#include "ringtrain/io/json.h"

#include <vector>

namespace ringtrain {
namespace {

// The library copies a value recursively, and looks up each new key among all earlier ones.
constexpr size_t max_depth = 100;
constexpr int64_t max_keys = 10'000;

/// Walks through the text without building anything.
class LimitCheck final : public Json::json_sax_t {
 public:
  bool start_object(size_t /*size*/) override { return open(); }
  bool start_array(size_t /*size*/) override { return open(); }
  bool end_object() override { return close(); }
  bool end_array() override { return close(); }
  bool key(string_t& /*name*/) override {
    if (++keys_.back() > max_keys) refuse("an object has more than ", grouped(max_keys), " keys");
    return true;
  }
  bool parse_error(size_t /*position*/, const std::string& /*token*/,
                   const Json::exception& error) override {
    const std::string_view text = error.what();  // It starts with "[json.exception.NAME] ".
    constexpr size_t max_bytes = 300;
    refuse(text.substr(text.find("] ") + 2, max_bytes));
  }

  bool null() override { return true; }
  bool boolean(bool /*value*/) override { return true; }
  bool number_integer(number_integer_t /*value*/) override { return true; }
  bool number_unsigned(number_unsigned_t /*value*/) override { return true; }
  bool number_float(number_float_t /*value*/, const string_t& /*text*/) override { return true; }
  bool string(string_t& /*value*/) override { return true; }
  bool binary(binary_t& /*value*/) override { return true; }

 private:
  bool open() {
    if (keys_.size() == max_depth) refuse("it is nested more than ", max_depth, " levels deep");
    keys_.push_back(0);
    return true;
  }
  bool close() {
    keys_.pop_back();
    return true;
  }

  std::vector<int64_t> keys_;  ///< For each open object or array
};

}  // namespace

Json parse_json(std::string_view text, std::string_view source, bool allow_comments) {
  try {
    LimitCheck check;
    Json::sax_parse(text, &check, Json::input_format_t::json, /*strict=*/true, allow_comments);
  } catch (const InputError& error) {
    refuse("cannot read ", source, " as JSON: ", error.what(), '.');
  }
  return Json::parse(text, nullptr, /*allow_exceptions=*/true, allow_comments);
}

Json parse_json_or_null(std::string_view text) {
  try {
    return parse_json(text, "");
  } catch (const InputError&) {
    return {};
  }
}

}  // namespace ringtrain
