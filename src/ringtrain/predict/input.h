#pragma once

#include <functional>
#include <optional>
#include <string>

#include "ringtrain/predict/decoding.h"
#include "ringtrain/predict/lines.h"

namespace ringtrain {

constexpr size_t max_line_bytes = 1 << 20;

/// One line of standard input, or none at its end. LineReader would wait for a whole chunk.
std::optional<std::string> read_typed_line(const std::string& given_encoding, int64_t line_number);

/// Rank 0 calls `read` until that gives no lines, and every rank visits each result.
void for_each_input(const DecodeSettings& settings, Communicator& communicator, Log& log,
                    const std::function<Lines()>& read,
                    const std::function<void(const Lines&)>& visit);

}  // namespace ringtrain
