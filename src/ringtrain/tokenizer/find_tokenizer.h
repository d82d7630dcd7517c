#pragma once

#include <memory>
#include <string>

#include "ringtrain/tokenizer/tokenizer.h"

namespace ringtrain {

/// What --tokenizer names: a tokenizer.json, a model's folder or its name in Hugging Face's cache,
/// a run's folder, a checkpoint, or a data set.
std::unique_ptr<Tokenizer> find_tokenizer(const std::string& name);

}  // namespace ringtrain
