#include "ringtrain/predict/text.h"

#include <algorithm>
#include <iostream>

#include "ringtrain/comm/agreement.h"
#include "ringtrain/decode/search.h"
#include "ringtrain/io/hdf5.h"
#include "ringtrain/io/line_reader.h"
#include "ringtrain/io/plain_text.h"
#include "ringtrain/predict/lines.h"
#include "ringtrain/tokenizer/vocabulary.h"

namespace ringtrain {
namespace {

constexpr size_t max_line_bytes = 1 << 20;

class TextDecoding {
 public:
  TextDecoding(Replica& replica, const TextFeatures& features, std::string vocabulary,
               const SearchSettings& search, Communicator& communicator)
      : replica_(replica), features_(features), search_(search), communicator_(communicator) {
    if (!vocabulary.empty()) vocabulary_.emplace(std::move(vocabulary));
  }

  /// Every rank passes the same lines, and receives all the results.
  Lines decode(const Lines& lines, int64_t first_number) {
    std::vector<Request> requests;
    communicator_.together("reading the input",
                           [&] { requests = requests_of(lines, first_number); });
    // Inputs of similar length finish at about the same step, and taking them in turn gives the
    // ranks equal work.
    std::ranges::stable_sort(requests, std::greater(),
                             [](const Request& one) { return one.tokens.size(); });
    const size_t ranks = communicator_.size();
    std::vector<Request> own;
    for (size_t at = communicator_.rank(); at < requests.size(); at += ranks)
      own.push_back(requests[at]);
    Lines outputs;
    for (size_t first = 0; first < own.size(); first += search_.batch_size) {
      const auto batch =
          std::span(own).subspan(first, std::min<size_t>(search_.batch_size, own.size() - first));
      for (const std::vector<Hypothesis>& found :
           search(replica_, features_, batch, search_, [&] { communicator_.keep_alive(); })) {
        outputs.push_back(line_of(found));
      }
    }
    Lines results(lines.size());
    Lines sorted = gather_round_robin(outputs, 1, communicator_);
    for (size_t at = 0; at < requests.size(); ++at) {
      results[requests[at].number - first_number] = std::move(sorted.at(at));
    }
    return results;
  }

 private:
  std::vector<Request> requests_of(const Lines& lines, int64_t number) const {
    // The cost of attention grows with the square of the length.
    constexpr size_t max_tokens = 4096;
    std::vector<Request> requests;
    for (const std::string& line : lines) {
      Request request{number, tokens_of(line, number + 1)};
      ++number;
      if (search_.max_input_size > 0 && std::ssize(request.tokens) >= search_.max_input_size)
        request.tokens.resize(search_.max_input_size - 1);
      if (request.tokens.size() > max_tokens) {
        refuse("line ", number, " of the input has ", grouped(std::ssize(request.tokens)),
               " tokens, and the limit is ", grouped(max_tokens),
               ". Put each sentence on its own line.");
      }
      if (!request.tokens.empty() || !features_.has_inputs) requests.push_back(std::move(request));
    }
    return requests;
  }

  // Without a vocabulary, the text lists tokens by number, where 0 is the first non-special token.
  std::vector<int32_t> tokens_of(const std::string& line, int64_t line_number) const {
    if (vocabulary_) return vocabulary_->encode(line);
    std::vector<int32_t> tokens;
    const int64_t symbols = features_.vocabulary_size - end_token - 1;
    for (const std::string& word : line.empty() ? Lines() : split(line, ' ')) {
      const int64_t number = parse_integer(word).value_or(-1);
      if (number < 0 || number >= symbols) {
        refuse("line ", line_number, " of the input has '", word,
               "'. This problem takes numbers from 0 to ", symbols - 1,
               ", with spaces between them.");
      }
      tokens.push_back(static_cast<int32_t>(number) + end_token + 1);
    }
    return tokens;
  }

  std::string line_of(const std::vector<Hypothesis>& found) const {
    if (!search_.return_beams) return text_of(found[0].tokens);
    Lines cells;
    for (const Hypothesis& hypothesis : found) {
      cells.push_back(text_of(hypothesis.tokens));
      if (search_.write_beam_scores) cells.push_back(fixed(hypothesis.score, 2));
    }
    return join(cells, "\t");
  }

  std::string text_of(const std::vector<int32_t>& tokens) const {
    // A model can spell any character, also one that would end the line.
    if (vocabulary_) return single_line(vocabulary_->decode(tokens));
    Lines words;
    for (const int32_t token : tokens) words.push_back(concat(token - end_token - 1));
    return join(words, " ");
  }

  Replica& replica_;
  TextFeatures features_;
  std::optional<Vocabulary> vocabulary_;
  SearchSettings search_;
  Communicator& communicator_;
};

/// One line, or none at the end of the input. LineReader would wait for a whole chunk.
Lines read_typed_line(const std::string& given_encoding, int64_t line_number) {
  const std::string encoding = given_encoding.empty() ? "UTF-8" : given_encoding;
  std::string bytes;
  for (char byte = 0; std::cin.get(byte) && byte != '\n'; bytes += byte) {
    if (bytes.size() < max_line_bytes) continue;
    refuse("line ", line_number, " of the input is longer than the limit of ",
           byte_size(max_line_bytes), ". Put each sentence on its own line.");
  }
  if (bytes.empty() && !std::cin) return {};
  std::string line;
  if (!Utf8Converter(encoding).convert(bytes, /*are_last=*/true, line)) {
    refuse("line ", line_number, " of the input is not valid ", encoding,
           " text. Give your terminal's encoding, as in --encoding=latin1.");
  }
  return {single_line(line)};
}

Lines read_lines(LineReader& reader, Log& log) {
  constexpr size_t max_lines = 4096;
  Lines lines;
  for (size_t bytes = 0; lines.size() < max_lines && bytes < 16 * max_line_bytes;) {
    std::optional<std::string> line = reader.next_whole(max_line_bytes);
    if (!line) break;
    warn_unless_plain_text(reader, *line, log);
    bytes += line->size();
    lines.push_back(std::move(*line));
  }
  return lines;
}

}  // namespace

void predict_text(Replica& replica, const FoundCheckpoint& checkpoint, const SearchSettings& search,
                  const DecodeSettings& settings, PredictionOutput& output,
                  Communicator& communicator, Log& log) {
  const auto read_vocabulary = [&] {
    return Hdf5File::open(checkpoint.path).read_bytes("vocabulary");
  };
  TextDecoding decoding(replica, std::get<TextFeatures>(checkpoint.state.features),
                        ask_first_rank(communicator, "reading the vocabulary", read_vocabulary),
                        search, communicator);
  std::optional<LineReader> reader;
  const auto read_input = [&] {
    if (settings.interactive) {
      return pack_lines(read_typed_line(settings.encoding, output.count() + 1));
    }
    if (!reader) {
      reader.emplace(settings.from_file.empty() ? "/dev/stdin" : settings.from_file,
                     settings.encoding);
    }
    return pack_lines(read_lines(*reader, log));
  };
  if (settings.interactive) log.info("type a line and press Enter; press Ctrl-D to end");
  for (;;) {
    communicator.set_stall_timeout(0);  // A person or a pipe may take any time to send input.
    const Lines lines = unpack_lines(ask_first_rank(communicator, "waiting for input", read_input));
    communicator.set_stall_timeout(settings.device.stall_timeout);
    if (lines.empty()) return;
    output.add(decoding.decode(lines, output.count()));
    if (!settings.to_file.empty()) log.status(counted(output.count(), "line"));
  }
}

}  // namespace ringtrain
