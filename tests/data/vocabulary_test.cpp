#include "ringtrain/tokenizer/vocabulary.h"

#include <algorithm>

#include "ringtrain/core/random.h"
#include "ringtrain/io/encoding.h"
#include "ringtrain/nn/examples.h"
#include "support/expect.h"

namespace ringtrain {
namespace {

/// What normalization changes, what SentencePiece reserves, and what looks like its own tokens.
const std::vector<std::string> awkward{"今天下雨，你带伞了吗？",
                                       "40 m²",
                                       "½",
                                       "…",
                                       "น้ำ",
                                       "ﬁ",
                                       "e\u0301",
                                       "é",
                                       "\u200b",
                                       "\u00a0",
                                       "\uFEFF",
                                       "\u2581",
                                       "\u2585",
                                       "\u2047",
                                       "\uFFFD",
                                       "\x1a",
                                       std::string(1, '\0'),
                                       "\t",
                                       "\n",
                                       " ",
                                       "  ",
                                       "<unk>",
                                       "</s>",
                                       "<pad>",
                                       "<0x41>",
                                       "word",
                                       "😀"};

std::string random_text(RandomStream& random) {
  std::string text;
  for (uint64_t parts = random.below(8); parts > 0; --parts)
    text += awkward[random.below(awkward.size())];
  return text;
}

Vocabulary learn(int64_t size) {
  RandomStream random(1);
  TextSample sample;
  for (int line = 0; line < 2000; ++line) sample.add(random_text(random));
  return Vocabulary::train(sample, size);
}

/// The smallest size, one with fewer slots than characters, and those without and with byte tokens.
class AnyVocabulary : public testing::TestWithParam<int64_t> {
 protected:
  void expect_round_trip(const std::string& text) const {
    const std::vector<int32_t> tokens = vocabulary.encode(text);
    ASSERT_EQ(vocabulary.decode(tokens), text);
    ASSERT_TRUE(std::ranges::all_of(
        tokens, [&](int32_t token) { return token > end_token && token < GetParam(); }));
  }

  // It is loaded from its bytes, as from a checkpoint.
  const Vocabulary vocabulary{learn(GetParam()).model()};
};
INSTANTIATE_TEST_SUITE_P(Sizes, AnyVocabulary, testing::Values(5, 30, 200, 800));

TEST_P(AnyVocabulary, GivesBackEveryUnicodeCharacter) {
  std::u32string characters;
  for (char32_t one = 0; one <= 0x10FFFF; ++one) {
    if (one < 0xD800 || one > 0xDFFF) characters += one;
  }
  for (size_t at = 0; at < characters.size() && !HasFailure(); at += 1024)
    expect_round_trip(utf8(characters.substr(at, 1024)));
}

TEST_P(AnyVocabulary, GivesBackAwkwardTextInAnyOrder) {
  RandomStream random(2);
  for (int trial = 0; trial < 5000 && !HasFailure(); ++trial)
    expect_round_trip(random_text(random));
}

TEST_P(AnyVocabulary, DecodesWhateverAModelWritesAsValidText) {
  RandomStream random(3);
  for (int trial = 0; trial < 2000; ++trial) {
    std::vector<int32_t> tokens(random.below(30));
    for (int32_t& token : tokens)
      token = random.below(4) == 0 ? unknown_token
                                   : static_cast<int32_t>(random.below(vocabulary.size()));
    const std::string text = vocabulary.decode(tokens);
    ASSERT_EQ(utf8(code_points(text)), text);
  }
}

TEST(Vocabulary, HasByteTokensOnlyIfTheyLeaveRoomForSubwords) {
  EXPECT_EQ(learn(800).piece(unknown_token + 1), "<0x00>");
  EXPECT_NE(learn(200).piece(unknown_token + 1), "<0x00>");
}

}  // namespace
}  // namespace ringtrain
