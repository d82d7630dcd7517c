#include <algorithm>
#include <fstream>
#include <numeric>

#include "fuzz/helpers.h"
#include "fuzz/invariants.h"
#include "ringtrain/checkpoint/hugging_face/model_config.h"
#include "ringtrain/data/problems/documents/token_files.h"
#include "ringtrain/io/encoding.h"
#include "ringtrain/io/safetensors.h"
#include "ringtrain/tokenizer/byte_level_bpe.h"

namespace ringtrain {

bool check_safetensors(std::string_view bytes) {
  const MemoryFile memory(bytes);
  return accepted([&] {
    const SafetensorsFile file(memory.path());
    size_t values = 0;
    for (const auto& [name, entry] : file.entries()) {
      const size_t count = file.read(name).size();
      require(static_cast<double>(count) ==
                  std::accumulate(entry.shape.begin(), entry.shape.end(), 1.0, std::multiplies()),
              "a tensor does not have its shape");
      values += count;
    }
    require(2 * values <= bytes.size(), "the tensors have more values than the file has room for");
  });
}

bool check_model_config(std::string_view json) {
  return accepted([&] {
    const ModelConfig config = ModelConfig::parse(json, "the input");
    const std::string written = config.json({}, DType::fp32);
    require(ModelConfig::parse(written, "the export").model == config.model,
            "an export changes the model");
  });
}

bool check_tokenizer(std::string_view json) {
  return accepted([&] {
    const ByteLevelBpe tokenizer(
        TokenizerFiles{{{"tokenizer.json", std::string(json)},
                        {"tokenizer_config.json", R"({"eos_token": "<|endoftext|>"})"}}});
    const std::string text = "abc aab 12 <|endoftext|>größe\n\n  x";
    const std::vector<int32_t> tokens = tokenizer.encode(text);
    for (const int32_t token : tokens)
      require(token >= 0 && token < tokenizer.size(), "there is no token ", token);
    require(tokenizer.lost_bytes(text) > 0 || tokenizer.decode(tokens) == text,
            "the text does not come back");
  });
}

bool check_token_file(std::string_view bytes) {
  static const ByteLevelBpe tokenizer = ByteLevelBpe::train(TextSample(), ByteLevelBpe::min_size);
  const Path data = std::filesystem::temp_directory_path() / concat("fuzzed-", getpid(), ".bin");
  const Path index = Path(data).replace_extension(".idx");
  const size_t border = bytes.find('|');
  std::ofstream(data, std::ios::binary) << bytes.substr(0, border);
  if (border != std::string_view::npos)
    std::ofstream(index, std::ios::binary) << bytes.substr(border + 1);
  size_t count = 0;
  const bool is_accepted = accepted([&] {
    read_token_file(data, tokenizer, [&](const std::vector<int32_t>& tokens) {
      const auto [min, max] = std::ranges::minmax(tokens);
      require(min >= 0 && max < tokenizer.size(), "a token is outside the vocabulary");
      count += tokens.size();
    });
  });
  remove(data);
  remove(index);
  require(count <= bytes.size(), "there are more tokens than the files have room for");
  return is_accepted;
}

}  // namespace ringtrain
