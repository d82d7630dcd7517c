#include "ringtrain/data/problems/documents/documents_problem.h"

#include <algorithm>
#include <deque>
#include <future>
#include <utility>

#include "ringtrain/core/clock.h"
#include "ringtrain/data/document_writer.h"
#include "ringtrain/data/problems/documents/document_encoder.h"
#include "ringtrain/data/problems/documents/token_files.h"
#include "ringtrain/data/problems/text_problems.h"
#include "ringtrain/job/cores.h"
#include "ringtrain/tokenizer/find_tokenizer.h"

namespace ringtrain {
namespace {

using Files = std::vector<DocumentFile>;

/// Shows a status line on a terminal, and otherwise logs a line now and then.
class Progress {
 public:
  Progress(const char* verb, const Files& files, Log& log)
      : verb_(verb), files_(files), log_(log) {}

  void add(const DocumentFile& file, size_t bytes) {
    bytes_ += static_cast<double>(bytes);
    if (since_shown_.seconds() < (log_.interactive() ? 0.2 : 10)) return;
    since_shown_.restart();
    const std::string text = concat(verb_, " file ", grouped(&file - files_.data() + 1), " of ",
                                    grouped(std::ssize(files_)), ": ", byte_size(bytes_),
                                    " so far, ", byte_size(bytes_ / since_start_.seconds()), "/s");
    log_.interactive() ? log_.status(text) : log_.info(text);
  }

 private:
  const char* verb_;
  const Files& files_;
  Log& log_;
  double bytes_ = 0;
  Stopwatch since_start_;
  Stopwatch since_shown_;
};

void add_to_sample(const JsonlRow& row, TextSample& sample) {
  if (const auto* text = std::get_if<std::string>(&row)) {
    sample.add(*text);
  } else if (const auto* pair = std::get_if<PromptAndCompletion>(&row)) {
    sample.add(pair->prompt + pair->completion);
  } else if (const auto* chat = std::get_if<Chat>(&row)) {
    for (const auto& [role, content] : chat->messages) sample.add(concat(role, '\n', content));
  } else {
    refuse("it has token ids. Give the --tokenizer that the file was made with.");
  }
}

std::unique_ptr<Tokenizer> learn_tokenizer(const Files& files, const DatagenSettings& settings,
                                           Log& log) {
  TextSample sample;
  Progress progress("sampling", files, log);
  for (const DocumentFile& file : files) {
    read_raw_text(file, settings, nullptr, [&](const RawText& raw) {
      progress.add(file, raw.text.size());
      if (file.kind == DocumentFile::Kind::text) return sample.add(raw.text);
      raw.with_row(settings, [&](const JsonlRow& row) { add_to_sample(row, sample); });
    });
  }
  log.status("learning the vocabulary");
  auto learned = std::make_unique<ByteLevelBpe>(ByteLevelBpe::train(
      sample, settings.vocab_size > 0 ? settings.vocab_size : Vocabulary::default_size));
  report_learned(*learned, settings.vocab_size, log);
  return learned;
}

/// Encodes one split on every core, and writes the results in the order of the files.
class SplitEncoding {
 public:
  SplitEncoding(const DocumentEncoder& encoder, DocumentWriter& writer, SplitName split)
      : encoder_(encoder), writer_(writer), split_(split) {}

  void add(RawText raw) {
    constexpr size_t task_bytes = 1 << 19;
    waiting_bytes_ += raw.text.size() + sizeof raw;
    waiting_.push_back(std::move(raw));
    if (waiting_bytes_ >= task_bytes) start_task();
  }

  void add(std::span<const int32_t> tokens) {
    finish();
    writer_.add(split_, tokens);
  }

  const EncodingCounts& finish() {
    if (!waiting_.empty()) start_task();
    while (!tasks_.empty()) write_oldest();
    return counts_;
  }

 private:
  void start_task() {
    waiting_bytes_ = 0;
    tasks_.push_back(std::async(std::launch::async, [this, texts = std::exchange(waiting_, {})] {
      return encoder_.encode(texts);
    }));
    if (tasks_.size() > max_tasks_) write_oldest();
  }

  void write_oldest() {
    const EncodedText encoded = tasks_.front().get();
    tasks_.pop_front();
    writer_.add(split_, encoded.stream);
    for (const Conversation& conversation : encoded.conversations)
      writer_.add(split_, conversation);
    counts_ += encoded.counts;
  }

  const DocumentEncoder& encoder_;
  DocumentWriter& writer_;
  SplitName split_;
  /// The tasks end out of order, so some more than there are cores keep all cores busy.
  size_t max_tasks_ =
      2 * compute_threads(0, std::array{own_cores().text()}, std::array{std::string()});
  std::vector<RawText> waiting_;
  size_t waiting_bytes_ = 0;
  EncodingCounts counts_;
  std::deque<std::future<EncodedText>> tasks_;
};

void report(const EncodingCounts& counts, Log& log) {
  warn_of_lost_bytes(counts.lost_bytes, log);
  if (counts.empty > 0) log.info("left out ", counted(counts.empty, "empty document"));
  if (counts.unanswered > 0) {
    log.warn("left out ", counted(counts.unanswered, "conversation"), " without an answer.");
  }
  if (counts.longest_conversation > 0) {
    log.info("the longest conversation needs a sequence_length of ",
             counts.longest_conversation - 1);
  }
}

void write_documents(const DatagenSettings& settings, const Path& path, const std::string& sources,
                     Log& log) {
  const Files train = find_documents("train_text", settings.train_text, settings, log);
  Files dev;
  if (!settings.dev_text.empty()) {
    dev = find_documents("dev_text", settings.dev_text, settings, log);
    warn_if_trained_on(dev[0].path, "train_text", settings.train_text, log, Subfolders::enter);
  }
  const std::unique_ptr<Tokenizer> tokenizer = settings.tokenizer.empty()
                                                   ? learn_tokenizer(train, settings, log)
                                                   : find_tokenizer(settings.tokenizer);
  const DocumentEncoder encoder(*tokenizer, settings);
  DocumentWriter writer(path, *tokenizer, /*holds_out=*/dev.empty());

  EncodingCounts counts;
  const int32_t end = tokenizer->special_tokens().end;
  bool has_token_files = false;
  bool has_borders = false;
  const auto encode = [&](SplitName split, const Files& files) {
    SplitEncoding encoding(encoder, writer, split);
    Progress progress("encoding", files, log);
    for (const DocumentFile& file : files) {
      if (file.kind == DocumentFile::Kind::tokens) {
        has_token_files = true;
        read_token_file(file.path, *tokenizer, [&](const std::vector<int32_t>& tokens) {
          progress.add(file, tokens.size() * sizeof(uint16_t));
          has_borders = has_borders || std::ranges::count(tokens, end) > 0;
          encoding.add(tokens);
        });
        continue;
      }
      read_raw_text(file, settings, tokenizer.get(), [&](RawText raw) {
        progress.add(file, raw.text.size());
        encoding.add(std::move(raw));
      });
    }
    counts += encoding.finish();
  };
  encode(SplitName::dev, dev);  // It is small, so an error in it is reported at once.
  encode(SplitName::train, train);
  report(counts, log);
  if (has_token_files && !has_borders) {
    log.warn("the token files lack the tokenizer's end-of-text token, ", end,
             ", so they count as one document.");
  }
  writer.commit(encoder.vocabulary(counts), sources);
  log.info("wrote ", path.string(), ": ", writer.summary(SplitName::train), " for training, ",
           writer.summary(SplitName::dev), dev.empty() ? " held out" : "", " for evaluation, ",
           byte_size(static_cast<double>(file_size(path))));
}

}  // namespace

Problem documents_problem() {
  return {.summary = "Language modelling, from your documents, chats or token files",
          .flags = {"vocab_size", "tokenizer", "train_text", "dev_text", "encoding", "input_format",
                    "text_field"},
          .write = write_documents};
}

}  // namespace ringtrain
