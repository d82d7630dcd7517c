#include "ringtrain/data/problems/text_problems.h"

#include <algorithm>

#include "ringtrain/core/integers.h"
#include "ringtrain/data/problems/corpus.h"

namespace ringtrain {
namespace {

/// With its end_token, a piece of a long line just fits the default max_length of 256.
constexpr int64_t max_piece_tokens = 255;

/// A text is read once to check it and learn the vocabulary, and again to encode it.
void check_rereadable(const char* flag, const Path& path) {
  if (path.empty()) refuse("this problem needs --", flag, "=FILE.");
  std::error_code unreadable;  // Opening it will give the reason.
  if (is_other(path, unreadable)) {
    refuse("--", flag, " is read twice, so ", path.string(),
           " must be a file and not a pipe. The file may be compressed.");
  }
}

void generate_translation(const DatagenSettings& settings, DatasetWriter& writer, Log& log) {
  check_rereadable("train_source", settings.train_source);
  check_rereadable("train_target", settings.train_target);
  check_rereadable("dev_source", settings.dev_source);
  check_rereadable("dev_target", settings.dev_target);
  const ParallelFiles train{settings.train_source, settings.train_target, settings.encoding};
  write_translations(std::span(&train, 1),
                     {settings.dev_source, settings.dev_target, settings.encoding},
                     {settings.vocab_size}, writer, log);
}

void generate_language_model(const DatagenSettings& settings, DatasetWriter& writer, Log& log) {
  const bool holds_out = settings.dev_text.empty();
  check_rereadable("train_text", settings.train_text);
  if (!holds_out) {
    check_rereadable("dev_text", settings.dev_text);
    for_each_line(settings.dev_text, settings.encoding, Pass::first, log, [](auto&) {});
  }
  TextSample sample;
  const int64_t lines = for_each_line(settings.train_text, settings.encoding, Pass::first, log,
                                      [&](const std::string& line) { sample.add(line); });
  if (holds_out && lines < 2) {
    refuse(settings.train_text.string(), " has one line, so none can be held out for evaluation. ",
           "Give more lines, or --dev_text.");
  }
  const Vocabulary vocabulary = learn_vocabulary(sample, {settings.vocab_size}, log);

  writer.start(vocabulary, false);
  const int64_t period = std::min(lines, std::max<int64_t>(20, divide_up(lines, 5000)));
  int64_t seen = 0;
  for_each_line(settings.train_text, settings.encoding, Pass::second, log,
                [&](const std::string& line) {
                  const bool held_out = holds_out && ++seen % period == 0;
                  add_in_pieces(writer, held_out ? SplitName::dev : SplitName::train,
                                vocabulary.encode(line));
                });
  if (holds_out) {
    log.info("without --dev_text, one line in ", period, " is held out for evaluation");
    return;
  }
  for_each_line(settings.dev_text, settings.encoding, Pass::second, log,
                [&](const std::string& line) {
                  add_in_pieces(writer, SplitName::dev, vocabulary.encode(line));
                });
}

void generate_reverse(const DatagenSettings& /*settings*/, DatasetWriter& writer, Log& /*log*/) {
  constexpr int32_t first_digit = end_token + 1;
  writer.start(TextFeatures{.vocabulary_size = first_digit + 10, .has_inputs = true});
  for (const auto& [split, count] :
       {std::pair(SplitName::train, 100'000), std::pair(SplitName::dev, 1'000)}) {
    RandomStream random(derive_key(0, "reverse"), static_cast<uint64_t>(split));
    for (int example = 0; example < count; ++example) {
      std::vector<int32_t> digits(1 + random.below(40));
      for (int32_t& digit : digits) digit = first_digit + static_cast<int32_t>(random.below(10));
      writer.add_text(split, digits, std::vector(digits.rbegin(), digits.rend()));
    }
  }
}

}  // namespace

Vocabulary learn_vocabulary(const TextSample& sample, VocabularySize size, Log& log) {
  log.status("learning the vocabulary");
  Vocabulary vocabulary = Vocabulary::train(sample, size.given, size.by_default);
  log.info("learned a vocabulary of ", counted(vocabulary.size(), "subword"));
  return vocabulary;
}

void write_translations(std::span<const ParallelFiles> train, const ParallelFiles& dev,
                        VocabularySize size, DatasetWriter& writer, Log& log) {
  // Read the small dev files first, so that an error in them is reported at once.
  for_each_pair(dev.sources, dev.targets, dev.encoding, Pass::first, log, [](auto&, auto&) {});
  TextSample sample;
  for (const auto& [sources, targets, encoding] : train) {
    for_each_pair(sources, targets, encoding, Pass::first, log,
                  [&](const std::string& source, const std::string& target) {
                    sample.add(source);
                    sample.add(target);
                  });
  }
  const Vocabulary vocabulary = learn_vocabulary(sample, size, log);

  writer.start(vocabulary, true);
  const auto encode = [&](SplitName split, const ParallelFiles& files) {
    for_each_pair(files.sources, files.targets, files.encoding, Pass::second, log,
                  [&](const std::string& source, const std::string& target) {
                    writer.add_text(split, vocabulary.encode(source), vocabulary.encode(target));
                  });
  };
  for (const ParallelFiles& files : train) encode(SplitName::train, files);
  encode(SplitName::dev, dev);
}

void add_in_pieces(DatasetWriter& writer, SplitName split, const std::vector<int32_t>& tokens) {
  const int64_t count = std::ssize(tokens);
  const int64_t pieces = divide_up(count, max_piece_tokens);
  for (int64_t piece = 0; piece < pieces; ++piece) {
    writer.add_text(
        split, {},
        {tokens.begin() + count * piece / pieces, tokens.begin() + count * (piece + 1) / pieces});
  }
}

Problem translation_problem() {
  return {"Translation, from your parallel text files",
          {"vocab_size", "train_source", "train_target", "dev_source", "dev_target", "encoding"},
          generate_translation};
}

Problem language_model_problem() {
  return {"Language modelling, from your text file",
          {"vocab_size", "train_text", "dev_text", "encoding"},
          generate_language_model};
}

Problem reverse_problem() {
  return {"Reversing up to 40 digits; generated, so it needs no files", {}, generate_reverse};
}

}  // namespace ringtrain
