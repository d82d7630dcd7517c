#include "ringtrain/predict/prompts.h"

#include <algorithm>
#include <utility>

#include "ringtrain/core/quoting.h"
#include "ringtrain/data/dataset_format.h"
#include "ringtrain/io/json.h"
#include "ringtrain/predict/prompt_reader.h"
#include "ringtrain/tokenizer/chat_template.h"

namespace ringtrain {
namespace {

/// A model may write anything, but must not steer a terminal.
std::string for_terminal(std::string_view text) {
  std::string shown;
  for (size_t end = 0; !text.empty(); text.remove_prefix(std::min(end + 1, text.size()))) {
    end = std::min(text.find_first_of("\n\t"), text.size());
    shown += printable(text.substr(0, end));
    shown += text.substr(end, 1);
  }
  return shown;
}

class Completing {
 public:
  Completing(SharedSearch search, const Tokenizer& tokenizer, const DecodeSettings& settings,
             PredictionOutput& output)
      : search_(std::move(search)), tokenizer_(tokenizer), settings_(settings), output_(output) {
    if (settings.system_prompt) history_.push_back({"system", *settings.system_prompt});
    search_.settings.ends_with_token = [this](std::span<const int32_t> tokens, size_t prompt_size) {
      if (settings_.stops.empty() && !streams_) return false;
      const auto [text, has_stopped] = completion_of(tokens, prompt_size);
      if (streams_) stream(text);
      return has_stopped;
    };
  }

  void complete(const Lines& lines) {
    const int64_t first = output_.count();
    std::vector<Json> inputs;
    std::vector<Request> requests;
    search_.communicator.together("reading the input", [&] {
      for (const std::string& line : lines) {
        const int64_t number = first + std::ssize(requests);
        requests.push_back(
            {number, checked_tokens_of(inputs.emplace_back(Json::parse(line)), number)});
      }
    });
    streams_ =
        is_for_reading(inputs[0]) && output_.is_terminal() && search_.settings.beam_size == 1;
    if (streams_) output_.add_part(for_terminal(echo_of(inputs[0])));
    const Lines results =
        search_.run(requests, first, lines.size(), [&](const Request& request, const auto& found) {
          const auto [text, has_stopped] = completion_of(found[0].tokens, request.tokens.size());
          return to_text({{"completion", text},
                          {"finish_reason", found[0].is_cut ? "length" : "stop"},
                          {"prompt_tokens", request.tokens.size()},
                          {"completion_tokens", found[0].tokens.size() - request.tokens.size()}});
        });
    Lines texts;
    for (size_t at = 0; at < results.size(); ++at)
      texts.push_back(finish(inputs[at], Json::parse(results[at])));
    output_.add(texts);
  }

  int64_t cut() const { return cut_; }

 private:
  /// Otherwise each result is one line.
  bool is_for_reading(const Json& input) const {
    return input.is_string() && !settings_.json && (settings_.prompt || settings_.interactive);
  }
  std::string echo_of(const Json& input) const {
    return settings_.chat ? "" : input.get<std::string>();
  }

  std::vector<int32_t> checked_tokens_of(const Json& input, int64_t number) {
    try {
      std::vector<int32_t> tokens = tokens_of(input);
      const int64_t limit = std::min<int64_t>(
          max_prompt_tokens(search_.replica.model(), search_.features), max_sequence_tokens);
      if (std::ssize(tokens) > limit) {
        refuse("it has ", grouped(std::ssize(tokens)), " tokens, but this model takes ",
               grouped(limit), ". Shorten it.");
      }
      if (std::ranges::max(tokens) >= search_.features.vocabulary_size) {
        refuse(
            "it has a token that the model lacks. Check that the tokenizer belongs to the model.");
      }
      return tokens;
    } catch (const InputError& error) {
      refuse("prompt ", number + 1, ": ", error.what());
    }
  }

  std::vector<int32_t> tokens_of(const Json& input) {
    const Json* prompt = &input;
    for (const char* field : {"text", "prompt", "messages"}) {
      if (!member(input, field).is_null()) prompt = &input[field];
    }
    // As in datagen, a prompt with its completion comes before any messages.
    if (!member(input, "completion").is_null() && input.contains("prompt"))
      prompt = &input["prompt"];
    if (prompt->is_array()) return tokens_of_chat(chat_messages_in(*prompt));
    if (!prompt->is_string()) refuse("it needs a \"prompt\", a \"text\" or \"messages\".");
    if (settings_.chat) {
      std::vector<ChatMessage> chat = history_;
      chat.push_back({"user", *prompt});
      return tokens_of_chat(chat);
    }
    const SpecialTokens& special = search_.settings.special;
    std::vector<int32_t> tokens = special.prefix;
    std::ranges::copy(tokenizer_.encode(prompt->get<std::string>()), std::back_inserter(tokens));
    // In training, a document begins after the end of the one before it.
    if (tokens.empty()) tokens.push_back(special.end);
    return tokens;
  }

  std::vector<int32_t> tokens_of_chat(std::vector<ChatMessage> chat) {
    if (!template_)
      search_.settings.special.stops.push_back(template_.emplace(tokenizer_).end_of_turn());
    // A row of training data has its answer, which the model is to give again.
    if (chat.size() > 1 && chat.back().role == "assistant") chat.pop_back();
    if (settings_.system_prompt && chat[0].role != "system") chat.insert(chat.begin(), history_[0]);
    return template_->encode(chat, /*asks_for_answer=*/true).tokens;
  }

  /// The text after the prompt, up to the first --stop if it has one.
  std::pair<std::string, bool> completion_of(std::span<const int32_t> tokens,
                                             size_t prompt_size) const {
    // Without the prompt, SentencePiece would drop the space that the new tokens begin with.
    std::string text = tokenizer_.decode(tokens);
    text.erase(0, tokenizer_.decode(tokens.first(prompt_size)).size());
    size_t end = std::string::npos;
    for (const std::string& stop : settings_.stops) end = std::min(end, text.find(stop));
    return {utf8(code_points(text.substr(0, end))), end != std::string::npos};
  }

  /// Holds back what the next tokens may change: half a character, or the start of a --stop.
  void stream(std::string_view text) {
    while (text.ends_with("\uFFFD")) text.remove_suffix(3);
    size_t end = text.size();
    for (const std::string& stop : settings_.stops) {
      for (size_t size = 1; size < stop.size(); ++size) {
        if (text.ends_with(stop.substr(0, size))) end = std::min(end, text.size() - size);
      }
    }
    if (end <= streamed_) return;
    output_.add_part(for_terminal(text.substr(streamed_, end - streamed_)));
    streamed_ = end;
  }

  /// What is left to write for one input.
  std::string finish(const Json& input, const Json& result) {
    const std::string completion = result["completion"];
    if (result["finish_reason"] == "length") ++cut_;
    if (settings_.interactive && settings_.chat && input.is_string()) {
      history_.insert(history_.end(), {{"user", input}, {"assistant", completion}});
    }
    if (input.is_object() || settings_.json) {
      Json row = input.is_object() ? input : Json{{"prompt", input}};
      if (row.contains("completion")) row["reference"] = Json(row["completion"]);
      row.update(result);
      return to_text(row);
    }
    if (streams_)
      return for_terminal(
          completion.substr(std::min(std::exchange(streamed_, 0), completion.size())));
    const std::string text = echo_of(input) + completion;
    if (!is_for_reading(input)) return printable(replaced(text, '\\', "\\\\"));
    return output_.is_terminal() ? for_terminal(text) : text;
  }

  SharedSearch search_;
  const Tokenizer& tokenizer_;
  const DecodeSettings& settings_;
  PredictionOutput& output_;
  std::optional<ChatTemplate> template_;
  std::vector<ChatMessage> history_;  ///< The system prompt, and the turns of an interactive chat
  bool streams_ = false;
  size_t streamed_ = 0;
  int64_t cut_ = 0;
};

}  // namespace

void complete_prompts(const SharedSearch& search, const Tokenizer& tokenizer,
                      const DecodeSettings& settings, PredictionOutput& output, Log& log) {
  Completing completing(search, tokenizer, settings, output);
  PromptReader reader(settings);
  for_each_input(
      settings, search.communicator, log, [&] { return reader.next(); },
      [&](const Lines& lines) {
        completing.complete(lines);
        if (!settings.to_file.empty()) log.status(counted(output.count(), "prompt"));
      });
  if (completing.cut() > 0) {
    log.info("cut ", counted(completing.cut(), "completion"), " at the limit on the length; ",
             "--decode_hparams=extra_length=N allows N new tokens");
  }
}

}  // namespace ringtrain
