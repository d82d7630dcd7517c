#pragma once

#include <cstdint>
#include <functional>
#include <vector>

#include "ringtrain/core/files.h"
#include "ringtrain/tokenizer/tokenizer.h"

namespace ringtrain {

/// Visits the tokens of a file from nanoGPT, llm.c or Megatron, a part at a time. A file is
/// Megatron's if an .idx file lies beside it. Its documents get the end-of-text token if they lack
/// it; the other formats are copied as they are. Refuses an id that the tokenizer does not have.
void read_token_file(const Path& path, const Tokenizer& tokenizer,
                     const std::function<void(std::vector<int32_t>)>& visit);

}  // namespace ringtrain
