#include "ringtrain/decode/bleu.h"

#include <iostream>

#include "ringtrain/cli/commands.h"
#include "ringtrain/cli/shared_flags.h"
#include "ringtrain/io/json.h"

namespace ringtrain {

int bleu_command(const Arguments& arguments) {
  BleuSettings settings;
  bool json = false;
  Flags flags("bleu", "Computes the BLEU score of a translation, as sacreBLEU does.",
              "ringtrain bleu --translation=test.de --reference=reference.de");
  flags
      .add("translation", settings.translation,
           "File to score, with one sentence per line, not tokenized")
      .required();
  flags
      .add("reference", settings.references,
           "File of reference translations; repeat the flag for more than one")
      .required();
  std::vector<std::pair<std::string, BleuTokenizer>> tokenizers;
  tokenizers.reserve(bleu_tokenizer_names.size());
  for (const std::string_view name : bleu_tokenizer_names)
    tokenizers.emplace_back(name, static_cast<BleuTokenizer>(tokenizers.size()));
  flags.add_choice<BleuTokenizer>(
      "tokenize", settings.tokenizer, tokenizers,
      "How to split lines into words: zh for Chinese, char for Japanese or Thai");
  flags.add("lowercase", settings.lowercase, "Ignore the case of letters");
  add_encoding_flag(flags, settings.encoding);
  flags.add("json", json, "Print the result as one JSON object");
  flags.parse(arguments);

  Log log;
  const BleuCounts counts = count_bleu(settings, log);
  const std::string signature =
      concat("nrefs:", settings.references.size(), "|case:", settings.lowercase ? "lc" : "mixed",
             "|eff:no|tok:", bleu_tokenizer_names.at(static_cast<size_t>(settings.tokenizer)),
             "|smooth:exp");
  std::vector<double> precisions;
  std::vector<std::string> rounded;
  for (const double share : counts.precisions())
    rounded.push_back(fixed(precisions.emplace_back(100 * share), 1));
  if (json) {
    std::cout << to_text({{"bleu", 100 * counts.score()},
                          {"precisions", precisions},
                          {"brevity_penalty", counts.brevity_penalty()},
                          {"translation_length", counts.translation_length},
                          {"reference_length", counts.reference_length},
                          {"signature", signature}})
              << '\n';
  } else {
    std::cout << "BLEU " << fixed(100 * counts.score(), 2) << " (precisions " << join(rounded, "/")
              << ", brevity penalty " << fixed(counts.brevity_penalty(), 3) << ", "
              << grouped(counts.translation_length) << " words against "
              << grouped(counts.reference_length) << ")\n"
              << signature << '\n';
  }
  return exit_done;
}

}  // namespace ringtrain
