#include "ringtrain/predict/text.h"

#include <algorithm>
#include <iostream>

#include "ringtrain/io/line_reader.h"
#include "ringtrain/io/plain_text.h"
#include "ringtrain/predict/input.h"

namespace ringtrain {
namespace {

class TextDecoding {
 public:
  TextDecoding(const SharedSearch& shared, const Tokenizer* vocabulary)
      : shared_(shared),
        features_(shared.features),
        search_(shared.settings),
        vocabulary_(vocabulary) {}

  /// Every rank passes the same lines, and receives all the results.
  Lines decode(const Lines& lines, int64_t first_number) const {
    std::vector<Request> requests;
    shared_.communicator.together("reading the input",
                                  [&] { requests = requests_of(lines, first_number); });
    return shared_.run(std::move(requests), first_number, lines.size(),
                       [&](const Request&, const auto& found) { return line_of(found); });
  }

 private:
  std::vector<Request> requests_of(const Lines& lines, int64_t number) const {
    // The cost of attention grows with the square of the length.
    const int64_t max_tokens =
        std::min<int64_t>(4096, max_prompt_tokens(shared_.replica.model(), features_));
    std::vector<Request> requests;
    for (const std::string& line : lines) {
      Request request{number, tokens_of(line, number + 1)};
      ++number;
      if (search_.max_input_size > 0 && std::ssize(request.tokens) >= search_.max_input_size)
        request.tokens.resize(search_.max_input_size - 1);
      if (std::ssize(request.tokens) > max_tokens) {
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
    if (vocabulary_ != nullptr) return vocabulary_->encode(line);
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
    if (vocabulary_ != nullptr) return single_line(utf8(code_points(vocabulary_->decode(tokens))));
    Lines words;
    for (const int32_t token : tokens) words.push_back(concat(token - end_token - 1));
    return join(words, " ");
  }

  const SharedSearch& shared_;
  const TextFeatures& features_;
  const SearchSettings& search_;
  const Tokenizer* vocabulary_;
};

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

void predict_text(const SharedSearch& search, const Tokenizer* vocabulary,
                  const DecodeSettings& settings, PredictionOutput& output, Log& log) {
  const TextDecoding decoding(search, vocabulary);
  std::optional<LineReader> reader;
  const auto read_input = [&]() -> Lines {
    if (settings.prompt)
      return output.count() == 0 ? Lines{single_line(*settings.prompt)} : Lines();
    if (settings.interactive) {
      const auto line = read_typed_line(settings.encoding, output.count() + 1);
      return line ? Lines{single_line(*line)} : Lines();
    }
    if (!reader) reader.emplace(settings.input_path(), settings.encoding);
    return read_lines(*reader, log);
  };
  for_each_input(settings, search.communicator, log, read_input, [&](const Lines& lines) {
    output.add(decoding.decode(lines, output.count()));
    if (!settings.to_file.empty()) log.status(counted(output.count(), "line"));
  });
}

}  // namespace ringtrain
