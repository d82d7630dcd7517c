#include <sys/stat.h>

#include <algorithm>
#include <set>

#include "data/saved_files.h"
#include "ringtrain/data/dataset.h"
#include "ringtrain/data/problems/problems.h"
#include "support/expect.h"
#include "support/scratch.h"

namespace ringtrain {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

TextExamples example_of(Split& split, int64_t id) {
  return std::get<TextExamples>(split.read(std::vector{id}));
}

/// Each as "inputs>targets".
std::vector<std::string> decoded(const Dataset& dataset, Split& split) {
  const Vocabulary vocabulary(dataset.vocabulary);
  std::vector<std::string> texts;
  for (int64_t id = 0; id < split.size(); ++id) {
    const TextExamples example = example_of(split, id);
    texts.push_back(vocabulary.decode(example.inputs.tokens) + '>' +
                    vocabulary.decode(example.targets.tokens));
  }
  return texts;
}

class TextProblem : public testing::Test {
 protected:
  Dataset generate(const std::string& problem) {
    Log log;
    testing::internal::CaptureStderr();
    try {
      generate_dataset(problem, settings, log);
    } catch (...) {
      testing::internal::GetCapturedStderr();
      throw;
    }
    report = testing::internal::GetCapturedStderr();
    return open_dataset(settings.data_dir, problem);
  }

  Dataset translation(const std::string& sources, const std::string& targets) {
    settings.train_source = save(folder / "train.en", sources);
    settings.train_target = save(folder / "train.de", targets);
    settings.dev_source = save(folder / "dev.en", "one\n");
    settings.dev_target = save(folder / "dev.de", "eins\n");
    return generate("translate_text");
  }

  Dataset language_model(const std::string& text) {
    settings.train_text = save(folder / "train.txt", text);
    return generate("languagemodel_text");
  }

  ScratchFolder folder;
  DatagenSettings settings{.data_dir = folder / "data"};
  std::string report;
};

TEST_F(TextProblem, TranslationKeepsPairsUnderOneVocabulary) {
  settings.vocab_size = 24;
  const Dataset dataset = translation("one dog\ntwo\n", "ein Hund\nzwei süße\n");
  EXPECT_TRUE(dataset.features == Features(TextFeatures{24, true}));
  EXPECT_THAT(decoded(dataset, *dataset.train), ElementsAre("one dog>ein Hund", "two>zwei süße"));
  EXPECT_THAT(decoded(dataset, *dataset.dev), ElementsAre("one>eins"));
  EXPECT_EQ(Vocabulary(dataset.vocabulary).piece(padding_token), "<pad>");
  EXPECT_EQ(Vocabulary(dataset.vocabulary).piece(end_token), "</s>");
}

TEST_F(TextProblem, UntidyFilesGiveTheSameDataSetAsCleanOnes) {
  const std::string clean = translation("one dog\ntwo\n", "ein Hund\nsüß\n").fingerprint;
  EXPECT_EQ(translation(gzipped("\uFEFF one\u2028dog\r\n\r\ntwo\r\n\r\n\r\n"), "ein\tHund \r \rsüß")
                .fingerprint,
            clean);
  EXPECT_NE(translation("one dog\ntwo\n", "ein Hund\nSüß\n").fingerprint, clean);
}

TEST_F(TextProblem, Latin1FilesGiveTheSameDataSetOnceTheirEncodingIsNamed) {
  const std::string pairs = translation("one\nsweet\n", "eins\nsüß\n").fingerprint;
  const std::string lines = language_model("eins\nsüß\n").fingerprint;
  const std::string latin1 = "eins\ns\xFC\xDF\n";
  EXPECT_THAT([&] { language_model(latin1); }, refuses("train.txt, line 2", "--encoding"));
  settings.encoding = "latin1";
  EXPECT_EQ(translation("one\nsweet\n", latin1).fingerprint, pairs);
  EXPECT_EQ(language_model(latin1).fingerprint, lines);
}

TEST_F(TextProblem, UnusablePairsAreDroppedAndCounted) {
  const Dataset dataset = translation("one\n\nthree\n\n" + std::string(99'000, 'x') + "\nsix\rty\n",
                                      "eins\nzwei\n \n\nfünf\nsechzig\n");
  EXPECT_THAT(decoded(dataset, *dataset.train), ElementsAre("one>eins", "six ty>sechzig"));
  EXPECT_THAT(report, HasSubstr("dropped 2 pairs with an empty side (first at line 2)"));
  EXPECT_THAT(report, HasSubstr("dropped 1 blank line (line 4)"));
  EXPECT_THAT(report, HasSubstr("dropped 1 pair with a side above 64"));
  EXPECT_THAT(report, HasSubstr("carriage return as a space within 1 line (first at line 6)"));
}

TEST_F(TextProblem, FilesOfUnequalLengthAreRefusedWithBothCounts) {
  EXPECT_THAT([&] { translation("a\nb\nc\n", "x\ny\n"); },
              refuses("train.de has 2 lines but", "train.en has 3"));
  EXPECT_THAT([&] { translation("a\nb\n", "x\n\ny\n"); },
              refuses("train.de has 3 lines", "Both have 2 that are not blank"));
  EXPECT_THAT([&] { translation("a\n\n", "\ny\n"); }, refuses("no usable pair"));
  EXPECT_FALSE(exists(settings.data_dir));
}

TEST_F(TextProblem, TextIsStoredAsItWasWritten) {
  const std::string line = "今天下雨，吗？ 40 m² ½ … น้ำ su\u0308ß a\u200Bb";
  const Dataset dataset = translation("one\n", line + '\n');
  EXPECT_THAT(decoded(dataset, *dataset.train), ElementsAre("one>" + line));
  EXPECT_THAT(decoded(dataset, *dataset.dev), ElementsAre("one>eins"));  // With unseen letters
  EXPECT_THAT(report, HasSubstr("not in Unicode form NFC"));
}

TEST_F(TextProblem, AnImpossibleVocabularySizeIsRefusedWithOneThatWorks) {
  const auto with_size = [&](int64_t size) {
    settings.vocab_size = size;
    return std::get<TextFeatures>(language_model("ab\nba\n").features).vocabulary_size;
  };
  // The first release took the sizes from 6 to 12 for this text.
  for (int64_t size = 5; size <= 12; ++size) EXPECT_EQ(with_size(size), size);
  EXPECT_EQ(with_size(13), 12);
  EXPECT_THAT(report, HasSubstr("too few subwords for --vocab_size=13"));
  EXPECT_THAT([&] { with_size(1000); }, refuses("too large", "=12 or less"));
  EXPECT_THAT([&] { with_size(4); }, refuses("too small", "from 5 to"));
  EXPECT_THAT([&] { with_size(-1); }, refuses("--vocab_size is -1"));
}

TEST_F(TextProblem, ALanguageModelHoldsOutLinesUnlessItIsGivenDevText) {
  std::string text;
  for (int line = 1; line <= 45; ++line) text += concat("line ", line, "\n\n");
  Dataset dataset = language_model(text);
  EXPECT_EQ(dataset.train->size(), 43);
  EXPECT_THAT(decoded(dataset, *dataset.dev), ElementsAre(">line 20", ">line 40"));
  EXPECT_THAT(example_of(*dataset.dev, 0).inputs.offsets, ElementsAre(0));
  EXPECT_THAT(report, HasSubstr("dropped 45 blank lines"));
  EXPECT_THAT([&] { language_model("alone\n"); }, refuses("one line", "--dev_text"));

  settings.dev_text = save(folder / "dev.txt", "line 99\n");
  dataset = language_model(text);
  EXPECT_EQ(dataset.train->size(), 45);
  EXPECT_THAT(decoded(dataset, *dataset.dev), ElementsAre(">line 99"));
}

TEST_F(TextProblem, ALongLineLosesNoTokenAndFitsTheDefaultLimit) {
  settings.vocab_size = 6;  // Single characters
  const Dataset dataset = language_model(join(std::vector<std::string>(30'000, "ab"), " ") + "\nb");
  int64_t tokens = 0;
  for (const ExampleSize size : dataset.train->sizes(0, dataset.train->size())) {
    tokens += size.targets - 1;
  }
  EXPECT_EQ(tokens, 90'000);
  EXPECT_EQ(dataset.train->count_longer_than(256), 0);
}

TEST_F(TextProblem, MissingEmptyAndPipedTextIsRefused) {
  EXPECT_THAT([&] { generate("translate_text"); }, refuses("--train_source"));
  EXPECT_THAT([&] { language_model(" \n\n"); }, refuses("train.txt has no text"));
  settings.train_text = folder / "pipe";
  ASSERT_EQ(mkfifo(settings.train_text.c_str(), 0600), 0);
  EXPECT_THAT([&] { generate("languagemodel_text"); }, refuses("--train_text", "pipe"));
}

TEST_F(TextProblem, TheReverseProblemReversesAndReportsAFlagThatItIgnores) {
  settings.vocab_size = 100;
  const Dataset dataset = generate("algorithmic_reverse_decimal40");
  EXPECT_THAT(report, HasSubstr("--vocab_size has no effect"));
  EXPECT_EQ(dataset.train->size(), 100'000);
  ASSERT_EQ(dataset.dev->size(), 1'000);
  std::set<size_t> lengths;
  for (int64_t id = 0; id < 1'000; ++id) {
    TextExamples example = example_of(*dataset.dev, id);
    lengths.insert(example.inputs.tokens.size() - 1);
    std::reverse(example.inputs.tokens.begin(), example.inputs.tokens.end() - 1);
    ASSERT_EQ(example.inputs.tokens, example.targets.tokens);
  }
  EXPECT_EQ(lengths.size(), 40);
  EXPECT_EQ(*lengths.rbegin(), 40);
  EXPECT_NE(example_of(*dataset.dev, 0).inputs.tokens, example_of(*dataset.train, 0).inputs.tokens);
}

TEST(TextSample, IsBoundedAndDrawsOnTheWholeCorpus) {
  TextSample sample(20'000);
  for (int line = 0; line < 100'000; ++line) sample.add(std::to_string(line / 10'000));
  const std::vector<std::string_view> sentences = sample.sentences();
  EXPECT_LT(sentences.size(), 400);
  EXPECT_EQ(std::set(sentences.begin(), sentences.end()).size(), 10);
}

}  // namespace
}  // namespace ringtrain
