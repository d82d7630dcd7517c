#include "ringtrain/predict/decoding.h"

#include <algorithm>
#include <iostream>

#include "ringtrain/checkpoint/trained_model.h"
#include "ringtrain/comm/agreement.h"
#include "ringtrain/core/clock.h"
#include "ringtrain/data/problems/image_file.h"
#include "ringtrain/decode/search.h"
#include "ringtrain/io/hdf5.h"
#include "ringtrain/io/line_reader.h"
#include "ringtrain/io/output_file.h"
#include "ringtrain/tokenizer/vocabulary.h"

namespace ringtrain {
namespace {

using Lines = std::vector<std::string>;

/// Where rank 0 puts the results. A file appears only when it is whole.
class Output {
 public:
  Output(const Path& path, Communicator& communicator) : writes_(communicator.rank() == 0) {
    on_first_rank(communicator, "checking --decode_to_file", [&] {
      if (path.empty()) return;
      prepare_to_write(path);
      write_file(file_.emplace(path).temporary(), "");
    });
  }

  void add(const Lines& lines) {
    count_ += std::ssize(lines);
    if (!writes_ || lines.empty()) return;
    const std::string text = join(lines, "\n") + '\n';
    if (file_) return append_to_file(file_->temporary(), text);
    if (!(std::cout << text << std::flush)) fail("cannot write the output: ", system_reason(), '.');
  }
  void finish() {
    if (file_) file_->commit();
  }
  int64_t count() const { return count_; }

 private:
  bool writes_;
  std::optional<AtomicFile> file_;
  int64_t count_ = 0;
};

std::string as_text(const Lines& lines) { return lines.empty() ? "" : join(lines, "\n") + '\n'; }

Lines as_lines(const std::string& text) {
  Lines lines = split(text, '\n');
  lines.resize(std::ranges::count(text, '\n'));
  return lines;
}

class TextDecoding {
 public:
  TextDecoding(Replica& replica, const TextFeatures& features, std::string vocabulary,
               const SearchSettings& search, Communicator& communicator)
      : replica_(replica), features_(features), search_(search), communicator_(communicator) {
    if (!vocabulary.empty()) vocabulary_.emplace(std::move(vocabulary));
  }

  /// Every rank gives the same lines, and gets all the results.
  Lines decode(const Lines& lines, int64_t first_number) {
    std::vector<Request> requests;
    communicator_.together("reading the input",
                           [&] { requests = requests_of(lines, first_number); });
    // Those of like length end at about the same step, and dealing them out balances the ranks.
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
      for (const Hypothesis& best :
           search(replica_, features_, batch, search_, [&] { communicator_.keep_alive(); })) {
        outputs.push_back(text_of(best.tokens));
      }
    }
    Lines results(lines.size());
    size_t rank = 0;
    for (const std::string& text :
         communicator_.allgather(as_text(outputs), "gathering the output")) {
      size_t at = rank++;
      for (std::string& line : as_lines(text)) {
        results[requests[at].number - first_number] = std::move(line);
        at += ranks;
      }
    }
    return results;
  }

 private:
  std::vector<Request> requests_of(const Lines& lines, int64_t number) const {
    // Attention's time grows with the square of this.
    constexpr size_t max_tokens = 4096;
    std::vector<Request> requests;
    for (const std::string& line : lines) {
      Request request{number, tokens_of(line, number + 1)};
      ++number;
      if (request.tokens.size() > max_tokens) {
        refuse("line ", number, " of the input has ", grouped(std::ssize(request.tokens)),
               " tokens, and the limit is ", grouped(max_tokens), ". Give each sentence a line.");
      }
      if (!request.tokens.empty() || !features_.has_inputs) requests.push_back(std::move(request));
    }
    return requests;
  }

  // Without a vocabulary a token is written as its number among those that are not reserved.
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

  std::string text_of(const std::vector<int32_t>& tokens) const {
    if (vocabulary_) return vocabulary_->decode(tokens);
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

void decode_text(TextDecoding& decoding, const DecodeSettings& settings, Output& output,
                 Communicator& communicator, Log& log) {
  constexpr size_t lines_at_once = 4096;
  std::optional<LineReader> reader;
  const auto read_some = [&] {
    Lines lines;
    if (settings.interactive) {
      // LineReader would wait for more, to learn the encoding.
      if (std::string line; std::getline(std::cin, line)) lines.emplace_back(trim(line));
      return as_text(lines);
    }
    if (!reader) reader.emplace(settings.from_file.empty() ? "/dev/stdin" : settings.from_file);
    for (std::optional<std::string> line;
         lines.size() < lines_at_once && (line = reader->next_whole());)
      lines.push_back(*line);
    return as_text(lines);
  };
  if (settings.interactive) log.info("type a line and press Enter; Ctrl-D ends");
  for (;;) {
    communicator.set_stall_timeout(0);  // Whoever writes the input takes as long as they take.
    const Lines lines = as_lines(ask_first_rank(communicator, "waiting for input", read_some));
    communicator.set_stall_timeout(settings.device.stall_timeout);
    if (lines.empty()) return;
    output.add(decoding.decode(lines, output.count()));
    if (!settings.to_file.empty()) log.status(counted(output.count(), "line"));
  }
}

// Every rank reads the file, which costs little beside the model.
void classify_images(Replica& replica, const ImageFeatures& features,
                     const DecodeSettings& settings, int64_t batch_size, Output& output,
                     Communicator& communicator) {
  std::vector<int32_t> own;
  communicator.together("classifying the images", [&] {
    if (settings.from_file.empty())
      refuse("this model takes images. Give an HDF5 or IDX file of them as --decode_from_file.");
    RunningTotals totals(replica.backend());
    int64_t batch = 0;
    read_image_file(settings.from_file, features, batch_size, [&](const ImageExamples& images) {
      communicator.keep_alive();
      if (batch++ % communicator.size() != communicator.rank()) return;
      const std::vector<int32_t> classes = replica.evaluate(images, totals);
      own.insert(own.end(), classes.begin(), classes.end());
    });
  });
  const Blocks all = communicator.allgather(own, "gathering the output");
  const int64_t ranks = communicator.size();
  Lines lines(all.values.elements());
  for (int64_t at = 0; at < std::ssize(lines); ++at) {
    const int64_t batch = at / batch_size;
    lines[at] = std::to_string(all.from<int32_t>(
        static_cast<int>(batch % ranks))[batch / ranks * batch_size + at % batch_size]);
  }
  output.add(lines);
}

}  // namespace

void decode(const FoundCheckpoint& checkpoint, const DecodeSettings& settings,
            Communicator& communicator, Log& log) {
  const Features& features = checkpoint.state.features;
  const auto* text = std::get_if<TextFeatures>(&features);
  SearchSettings search;
  communicator.together("reading --decode_hparams", [&] {
    search = SearchSettings::from(join(settings.hparams, ","), text != nullptr && text->has_inputs);
    search.seed = settings.random_seed;
  });
  refuse_disagreement(communicator, {{"--decode_hparams", join(settings.hparams, ",")},
                                     {"--random_seed", concat(settings.random_seed)}});
  Output output(settings.to_file, communicator);
  TrainedModel model(checkpoint, settings.device, communicator, log);

  const Stopwatch watch;
  if (text == nullptr) {
    classify_images(*model.replica, std::get<ImageFeatures>(features), settings, search.batch_size,
                    output, communicator);
  } else {
    const auto read_vocabulary = [&] {
      return Hdf5File::open(checkpoint.path).read_bytes("vocabulary");
    };
    TextDecoding decoding(*model.replica, *text,
                          ask_first_rank(communicator, "reading the vocabulary", read_vocabulary),
                          search, communicator);
    decode_text(decoding, settings, output, communicator, log);
  }
  output.finish();
  log.info("decoded ", counted(output.count(), text != nullptr ? "line" : "image"), " with ",
           checkpoint.path.string(), " in ", duration(watch.seconds()));
}

}  // namespace ringtrain
