#pragma once

#include <cstdint>
#include <string_view>

/// What must hold for any input whatever: a parser refuses it, or gives a result that is right.
/// The fuzzers and the seeded property tests share these. Each returns whether the input was
/// accepted, and throws an Error when a parser breaks its contract.
namespace ringtrain {

bool check_idx(std::string_view bytes);
bool check_text(std::string_view bytes);
bool check_host_list(std::string_view list);
bool check_hparams(std::string_view assignments);
bool check_safetensors(std::string_view bytes);
bool check_model_config(std::string_view json);
/// A tokenizer.json.
bool check_tokenizer(std::string_view json);
/// A .bin file, and after the first '|' its .idx file, if it has one.
bool check_token_file(std::string_view bytes);

inline std::string_view fuzzed_bytes(const uint8_t* data, size_t size) {
  return {reinterpret_cast<const char*>(data), size};
}

}  // namespace ringtrain
