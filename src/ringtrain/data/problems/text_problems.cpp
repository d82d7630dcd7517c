#include "ringtrain/data/problems/text_problems.h"

#include <algorithm>

#include "ringtrain/core/integers.h"
#include "ringtrain/data/problems/corpus.h"
#include "ringtrain/io/file_list.h"
#include "ringtrain/tokenizer/find_tokenizer.h"

namespace ringtrain {
namespace {

/// With its end_token, a piece of a long line just fits the default max_length of 256.
constexpr int64_t max_piece_tokens = 255;

void generate_translation(const DatagenSettings& settings, DatasetWriter& writer, Log& log) {
  const auto train =
      find_pairs("train", settings.train_source, settings.train_target, settings, log);
  const auto dev = find_pairs("dev", settings.dev_source, settings.dev_target, settings, log);
  warn_if_trained_on(dev[0].sources.path, "train_source", settings.train_source, log);
  write_translations(train, dev, TokenizerChoice(settings), writer, log);
}

void generate_language_model(const DatagenSettings& settings, DatasetWriter& writer, Log& log) {
  const auto read = [&](const Path& name, const std::vector<TextFile>& files, Pass pass,
                        const std::function<void(const std::string&)>& visit) {
    int64_t lines = 0;
    for (const TextFile& file : files) lines += for_each_line(file, pass, log, visit);
    if (lines == 0) refuse(name.string(), " has no text.");
    return lines;
  };
  const std::vector<TextFile> train = find_text("train_text", settings.train_text, settings, log);
  const bool holds_out = settings.dev_text.empty();
  std::vector<TextFile> dev;
  if (!holds_out) {
    dev = find_text("dev_text", settings.dev_text, settings, log);
    warn_if_trained_on(dev[0].path, "train_text", settings.train_text, log);
    read(settings.dev_text, dev, Pass::first, [](auto&) {});
  }
  TokenizerChoice choice(settings);
  const int64_t lines = read(settings.train_text, train, Pass::first,
                             [&](const std::string& line) { choice.add(line); });
  if (holds_out && lines < 2) {
    refuse(settings.train_text.string(), " has one line, so none can be held out for evaluation. ",
           "Give more lines, or --dev_text.");
  }
  const Tokenizer& vocabulary = choice.finish(log);

  writer.start(vocabulary, false);
  const int64_t period = std::min(lines, std::max<int64_t>(20, divide_up(lines, 5000)));
  int64_t seen = 0;
  read(settings.train_text, train, Pass::second, [&](const std::string& line) {
    const bool held_out = holds_out && ++seen % period == 0;
    add_in_pieces(writer, held_out ? SplitName::dev : SplitName::train, vocabulary.encode(line));
  });
  if (holds_out) {
    log.info("without --dev_text, one line in ", period, " is held out for evaluation");
    return;
  }
  read(settings.dev_text, dev, Pass::second, [&](const std::string& line) {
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

TokenizerChoice::TokenizerChoice(const DatagenSettings& settings, int64_t default_size)
    : size_(settings.vocab_size),
      default_size_(default_size),
      tokenizer_(settings.tokenizer.empty() ? nullptr : find_tokenizer(settings.tokenizer)) {}

void TokenizerChoice::add(std::string_view line) {
  if (!tokenizer_) return sample_.add(line);
  lost_bytes_ += tokenizer_->lost_bytes(line);
}

const Tokenizer& TokenizerChoice::finish(Log& log) {
  warn_of_lost_bytes(lost_bytes_, log);
  if (!tokenizer_) {
    log.status("learning the vocabulary");
    tokenizer_ = std::make_unique<Vocabulary>(Vocabulary::train(sample_, size_, default_size_));
    report_learned(*tokenizer_, size_, log);
  }
  return *tokenizer_;
}

void report_learned(const Tokenizer& tokenizer, int64_t wanted_size, Log& log) {
  if (tokenizer.size() < wanted_size) {
    log.warn("this text has too few subwords for --vocab_size=", wanted_size, '.');
  }
  log.info("learned a vocabulary of ", counted(tokenizer.size(), "subword"));
}

void warn_of_lost_bytes(int64_t count, Log& log) {
  if (count == 0) return;
  log.warn("the tokenizer has no token for ", counted(count, "byte"),
           " of the text, so they are lost. A tokenizer that datagen learns loses nothing.");
}

void warn_if_trained_on(const Path& dev, const char* flag, const Path& train, Log& log,
                        Subfolders subfolders) {
  const std::vector<Path> files = list_files(flag, train, subfolders);
  const auto is_dev = [&](const Path& file) { return equivalent(file, dev); };
  if (files.size() == 1 || std::ranges::none_of(files, is_dev)) return;
  log.warn("--", flag, " also names the dev file ", dev.string(),
           ", so evaluations will look too good.");
}

void write_translations(std::span<const ParallelFiles> train, std::span<const ParallelFiles> dev,
                        TokenizerChoice choice, DatasetWriter& writer, Log& log) {
  // Read the small dev files first, so that an error in them is reported at once.
  for (const ParallelFiles& files : dev)
    for_each_pair(files, Pass::first, log, [](auto&, auto&) {});
  for (const ParallelFiles& files : train) {
    for_each_pair(files, Pass::first, log,
                  [&](const std::string& source, const std::string& target) {
                    choice.add(source);
                    choice.add(target);
                  });
  }
  const Tokenizer& vocabulary = choice.finish(log);

  writer.start(vocabulary, true);
  const auto encode = [&](SplitName split, const ParallelFiles& files) {
    for_each_pair(files, Pass::second, log,
                  [&](const std::string& source, const std::string& target) {
                    writer.add_text(split, vocabulary.encode(source), vocabulary.encode(target));
                  });
  };
  for (const ParallelFiles& files : train) encode(SplitName::train, files);
  for (const ParallelFiles& files : dev) encode(SplitName::dev, files);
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
          {"vocab_size", "tokenizer", "train_source", "train_target", "dev_source", "dev_target",
           "encoding", "input_format", "source_field", "target_field", "source_column",
           "target_column"},
          generate_translation};
}

Problem language_model_problem() {
  return {"Language modelling, from the lines of your text file",
          {"vocab_size", "tokenizer", "train_text", "dev_text", "encoding", "input_format",
           "text_field", "text_column"},
          generate_language_model};
}

Problem reverse_problem() {
  return {"Reversing up to 40 digits; generated, so it needs no files", {}, generate_reverse};
}

}  // namespace ringtrain
