#include "ringtrain/core/text.h"

#include "ringtrain/core/registry.h"
#include "support/expect.h"

namespace ringtrain {
namespace {

TEST(Text, ParsesNumbersAsPeopleWriteThem) {
  EXPECT_EQ(parse_integer(" +12 "), 12);
  EXPECT_EQ(parse_integer("1e5"), 100000);
  EXPECT_EQ(parse_integer("9223372036854775807"), INT64_MAX);
  EXPECT_EQ(parse_real("1e-3"), 0.001);
  EXPECT_EQ(parse_boolean("True"), true);
  EXPECT_EQ(parse_boolean("FALSE"), false);
}

TEST(Text, ParsesNothingButAWholeNumber) {
  for (const char* text : {"", "1.5", "12x", "1 2", "+-1", "1e30", "9223372036854775808"}) {
    EXPECT_EQ(parse_integer(text), std::nullopt) << text;
  }
  for (const char* text : {"", "nan", "inf", "1e999", "0,5"}) {
    EXPECT_EQ(parse_real(text), std::nullopt) << text;
  }
}

TEST(Text, FormatsForPeople) {
  EXPECT_EQ(grouped(-347146), "-347,146");
  EXPECT_EQ(counted(1, "rank"), "1 rank");
  EXPECT_EQ(counted(1000, "rank"), "1,000 ranks");
  EXPECT_EQ(byte_size(1536), "1.5 KiB");
  EXPECT_EQ(duration(185), "3 min 05 s");
  EXPECT_EQ(duration(7800), "2 h 10 min");
  EXPECT_EQ(shortest(0.1), "0.1");
}

TEST(Text, SuggestsANameOnlyForASmallTypo) {
  const std::vector<std::string> names{"adam", "list", "mem", "train_steps", "transformer_base"};
  EXPECT_EQ(nearest("adma", names), "adam");
  EXPECT_EQ(nearest("Train-Step", names), "train_steps");
  EXPECT_EQ(nearest("transfomer_bas", names), "transformer_base");
  for (const char* other : {"", "men", "test", "lamb", "train_size", "transformer_large"}) {
    EXPECT_EQ(nearest(other, names), std::nullopt) << other;
  }
}

TEST(Registry, SuggestsTheNearestNameOrListsThemAll) {
  Registry<int> registry("model");
  registry.add("mnist_cnn", 1);
  registry.add("transformer", 2);
  EXPECT_EQ(registry.at("transformer"), 2);
  EXPECT_THAT([&] { registry.at("transfomer"); }, refuses("Did you mean transformer?"));
  EXPECT_THAT([&] { registry.at("resnet"); }, refuses("mnist_cnn, transformer"));
  EXPECT_THAT([&] { registry.add("mnist_cnn", 3); }, refuses("twice"));
}

}  // namespace
}  // namespace ringtrain
