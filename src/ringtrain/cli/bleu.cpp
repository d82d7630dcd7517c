#include "ringtrain/decode/bleu.h"

#include <iostream>

#include "ringtrain/cli/commands.h"
#include "ringtrain/cli/shared_flags.h"
#include "ringtrain/io/json.h"

namespace ringtrain {

int bleu_command(const Arguments& arguments) {
  Path translation;
  std::vector<std::string> references;
  std::string encoding;
  bool json = false;
  Flags flags("bleu",
              "Computes the BLEU score of a translation, with sacreBLEU's default settings.",
              "ringtrain bleu --translation=test.de --reference=reference.de");
  flags.add("translation", translation, "File to score, with one sentence per line, not tokenized")
      .required();
  flags
      .add("reference", references,
           "File of reference translations; repeat the flag for more than one")
      .required();
  add_encoding_flag(flags, encoding);
  flags.add("json", json, "Print the result as one JSON object");
  flags.parse(arguments);

  Log log;
  const BleuCounts counts = count_bleu(
      translation, std::vector<Path>(references.begin(), references.end()), encoding, log);
  const std::string signature =
      concat("nrefs:", references.size(), "|case:mixed|eff:no|tok:13a|smooth:exp");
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
