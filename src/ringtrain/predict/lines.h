#pragma once

#include <string>
#include <vector>

#include "ringtrain/comm/communicator.h"

/// Lines of text on their way between ranks. No line contains a line break.
namespace ringtrain {

using Lines = std::vector<std::string>;

/// Each line followed by a line break. unpack_lines() is the inverse.
std::string pack_lines(const Lines& lines);
Lines unpack_lines(const std::string& text);

/// Gives every rank all the results in the order of their inputs, which the ranks took in turn,
/// `block_size` at a time.
Lines gather_round_robin(const Lines& own, size_t block_size, Communicator& communicator);

}  // namespace ringtrain
