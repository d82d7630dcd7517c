#include "ringtrain/tokenizer/tokenizer.h"

#include "ringtrain/tokenizer/byte_level_bpe.h"
#include "ringtrain/tokenizer/vocabulary.h"

namespace ringtrain {

std::unique_ptr<Tokenizer> load_tokenizer(std::string model) {
  if (TokenizerFiles::are_in(model)) {
    return std::make_unique<ByteLevelBpe>(TokenizerFiles::unpack(model));
  }
  return std::make_unique<Vocabulary>(std::move(model));
}

bool can_read(const Tokenizer& model, const Tokenizer& data) {
  if (model.size() < data.size()) return false;
  for (int32_t token = 0; token < data.size(); ++token) {
    if (model.piece(token) != data.piece(token)) return false;
  }
  return true;
}

}  // namespace ringtrain
