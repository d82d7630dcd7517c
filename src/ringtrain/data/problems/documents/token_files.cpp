#include "ringtrain/data/problems/documents/token_files.h"

#include <algorithm>
#include <array>
#include <cstring>
#include <fstream>
#include <utility>

#include "ringtrain/core/error.h"

namespace ringtrain {
namespace {

constexpr int64_t part_tokens = 1 << 18;

/// Little-endian integers, read in order.
class BinaryFile {
 public:
  explicit BinaryFile(Path path) : path_(std::move(path)), file_(path_, std::ios::binary) {
    if (!file_) refuse("cannot read ", path_.string(), ": ", system_reason(), ".");
    bytes_ = static_cast<int64_t>(file_size(path_));
  }

  const Path& path() const { return path_; }
  int64_t bytes() const { return bytes_; }
  void seek(int64_t offset) { file_.seekg(offset); }

  void read(std::span<char> bytes) {
    if (!file_.read(bytes.data(), std::ssize(bytes))) refuse_as_damaged("it is cut short");
  }
  template <class Integer>
  Integer next() {
    std::array<char, sizeof(Integer)> bytes{};
    read(bytes);
    return std::bit_cast<Integer>(bytes);
  }

  [[noreturn]] void refuse_as_damaged(const auto&... cause) const {
    refuse(path_.string(), " is not a valid token file: ", cause..., ". Copy or make it again.");
  }

 private:
  Path path_;
  std::ifstream file_;
  int64_t bytes_ = 0;
};

/// Collects checked tokens into parts.
class TokenSink {
 public:
  TokenSink(const Tokenizer& tokenizer, const std::function<void(std::vector<int32_t>)>& visit)
      : size_(tokenizer.size()), end_(tokenizer.special_tokens().end), visit_(visit) {}

  /// A negative id is read as a huge one, and so is refused too.
  void copy(BinaryFile& file, int64_t count, int64_t token_bytes) {
    for (int64_t left = count; left > 0; left -= part_tokens) {
      bytes_.resize(std::min(left, part_tokens) * token_bytes);
      file.read(bytes_);
      for (size_t at = 0; at < bytes_.size(); at += token_bytes) {
        uint64_t id = 0;
        std::memcpy(&id, &bytes_[at], token_bytes);
        if (id >= static_cast<uint64_t>(size_)) {
          refuse(file.path().string(), " has the token ", id, ", but the tokenizer has only ",
                 grouped(size_), ". Give the --tokenizer that the file was made with.");
        }
        add(static_cast<int32_t>(id));
      }
    }
  }
  void end_document() {
    if (is_in_document_) add(end_);
  }
  void flush() {
    if (!part_.empty()) visit_(std::exchange(part_, {}));
  }

 private:
  void add(int32_t token) {
    part_.push_back(token);
    is_in_document_ = token != end_;
    if (std::ssize(part_) == part_tokens) flush();
  }

  int64_t size_;
  int32_t end_;
  const std::function<void(std::vector<int32_t>)>& visit_;
  std::vector<char> bytes_;
  std::vector<int32_t> part_;
  bool is_in_document_ = false;
};

/// Returns false for another format.
bool read_llm_c(BinaryFile& file, TokenSink& sink) {
  constexpr int64_t header_bytes = 1024;
  constexpr int32_t magic_16 = 20240520;
  constexpr int32_t magic_32 = 20240801;
  const int32_t magic = file.bytes() >= 4 ? file.next<int32_t>() : 0;
  if (magic != magic_16 && magic != magic_32) return false;
  const auto version = file.next<int32_t>();
  if (version != (magic == magic_16 ? 1 : 7))
    file.refuse_as_damaged("its llm.c version is ", version);
  const int64_t count = file.next<int32_t>();
  const int64_t token_bytes = magic == magic_16 ? 2 : 4;
  if (count < 0 || header_bytes + count * token_bytes != file.bytes()) {
    file.refuse_as_damaged("its header promises ", count, " tokens, but it has ", file.bytes(),
                           " bytes");
  }
  file.seek(header_bytes);
  sink.copy(file, count, token_bytes);
  return true;
}

void read_nanogpt(BinaryFile& file, int64_t token_bytes, TokenSink& sink) {
  if (file.bytes() % token_bytes != 0) {
    file.refuse_as_damaged("its ", file.bytes(), " bytes are no whole number of ", 8 * token_bytes,
                           "-bit tokens");
  }
  file.seek(0);
  sink.copy(file, file.bytes() / token_bytes, token_bytes);
}

struct MegatronHeader {
  static constexpr int64_t bytes = 34;

  explicit MegatronHeader(BinaryFile& index) {
    std::array<char, 9> magic{};
    index.read(magic);
    if (magic != std::to_array("MMIDIDX\0") || index.next<uint64_t>() != 1) {
      index.refuse_as_damaged("it is not version 1 of Megatron's index");
    }
    // By the type's code. The two zeros in the middle are floats.
    constexpr std::array<int64_t, 9> sizes{0, 1, 1, 2, 4, 8, 0, 0, 2};
    const auto type = index.next<uint8_t>();
    token_bytes = type < sizes.size() ? sizes[type] : 0;
    if (token_bytes == 0)
      index.refuse_as_damaged("its type ", int{type}, " is not an integer type");
    sequences = index.next<int64_t>();
    borders = index.next<int64_t>();
    if (std::min(sequences, borders - 1) < 0 || std::max(sequences, borders) > index.bytes() ||
        bytes + 12 * sequences + 8 * borders > index.bytes()) {
      index.refuse_as_damaged("it is too short for ", sequences, " sequences");
    }
  }

  int64_t token_bytes = 0;
  int64_t sequences = 0;
  int64_t borders = 0;  ///< One more than there are documents
};

void read_megatron(BinaryFile& data, const Path& index, TokenSink& sink) {
  BinaryFile lengths(index);
  BinaryFile offsets(index);
  BinaryFile borders(index);
  const MegatronHeader header(lengths);
  offsets.seek(MegatronHeader::bytes + 4 * header.sequences);
  borders.seek(MegatronHeader::bytes + 12 * header.sequences);
  int64_t sequence = 0;
  int64_t position = 0;
  for (int64_t border = 0; border < header.borders; ++border) {
    const auto end = borders.next<int64_t>();
    if (end < sequence || end > header.sequences)
      borders.refuse_as_damaged("its documents are out of order");
    for (; sequence < end; ++sequence) {
      const int64_t length = lengths.next<int32_t>();
      if (length < 0 || offsets.next<int64_t>() != position) {
        lengths.refuse_as_damaged("sequence ", sequence, " does not follow the one before it");
      }
      sink.copy(data, length, header.token_bytes);
      position += length * header.token_bytes;
    }
    sink.end_document();
  }
  if (position != data.bytes()) data.refuse_as_damaged("it has more tokens than its index lists");
}

}  // namespace

void read_token_file(const Path& path, const Tokenizer& tokenizer,
                     const std::function<void(std::vector<int32_t>)>& visit) {
  BinaryFile file(path);
  TokenSink sink(tokenizer, visit);
  if (const Path index = Path(path).replace_extension(".idx"); exists(index)) {
    read_megatron(file, index, sink);
  } else if (!read_llm_c(file, sink)) {
    read_nanogpt(file, tokenizer.size() <= 1 << 16 ? 2 : 4, sink);
  }
  sink.flush();
}

}  // namespace ringtrain
