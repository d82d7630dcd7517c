#include <iconv.h>

#include "data/saved_files.h"
#include "fuzz/invariants.h"
#include "ringtrain/data/problems/idx_reader.h"
#include "ringtrain/io/file_list.h"
#include "ringtrain/io/line_reader.h"
#include "ringtrain/io/untar.h"
#include "support/expect.h"
#include "support/scratch.h"

namespace ringtrain {
namespace {

using namespace std::string_literals;
using testing::ElementsAre;

/// Uses the C library, so that the encoder is independent of the decoder under test.
std::string encoded(std::string text, const char* encoding) {
  std::string bytes(4 * text.size(), '\0');
  char* from = text.data();
  char* to = bytes.data();
  size_t from_left = text.size();
  size_t to_left = bytes.size();
  iconv_t converter = iconv_open(encoding, "UTF-8");
  iconv(converter, &from, &from_left, &to, &to_left);
  iconv_close(converter);
  require(from_left == 0, "cannot convert to ", encoding);
  return bytes.substr(0, bytes.size() - to_left);
}

class Lines : public testing::Test {
 protected:
  std::vector<std::string> read(const std::string& bytes, const EncodingFlag& encoding = "") const {
    LineReader reader(save(folder / "text.txt", bytes), encoding);
    std::vector<std::string> lines;
    while (const auto line = reader.next()) lines.push_back(*line);
    return lines;
  }

  ScratchFolder folder;
};

TEST_F(Lines, AreTheSameHoweverTheyWereSaved) {
  const std::vector<std::string> words{"a", "größe", "привет", "日本語", "😀", "\"x,y\"", "7"};
  const std::array endings{"\n", "\r\n", "\r", "\r\r\n"};
  const std::array encodings{"UTF-8", "UTF-16LE", "UTF-16BE", "UTF-32LE", "UTF-32BE"};
  RandomStream random(1);
  for (int trial = 0; trial < 200; ++trial) {
    // A few files are long enough for characters and line ends to straddle the reader's buffers.
    std::vector<std::string> lines(trial < 10 ? 25'000 : 2 + random.below(20));
    for (std::string& line : lines) {
      line = words[random.below(words.size())] + ' ' + words[random.below(words.size())];
    }
    const char* ending = endings[trial % endings.size()];
    const char* encoding = encodings[trial % encodings.size()];
    const bool marked = encoding != "UTF-8"s || random.below(2) == 0;
    const std::string text =
        (marked ? "\uFEFF" : "") + join(lines, ending) + (random.below(2) == 0 ? ending : "");
    const std::string bytes = encoded(text, encoding);
    ASSERT_TRUE(read(random.below(2) == 0 ? gzipped(bytes) : bytes) == lines) << "trial " << trial;
  }
}

TEST_F(Lines, TextMayBeginLikeASplitZipFile) {
  EXPECT_THAT(read("PK001 is a flight\n"), ElementsAre("PK001 is a flight"));
}

TEST_F(Lines, WideEncodingsAreKnownWithoutAMark) {
  for (const char* encoding : {"UTF-16LE", "UTF-16BE", "UTF-32LE", "UTF-32BE"}) {
    EXPECT_THAT(read(encoded("two cats\r\nдве кошки\r\n", encoding)),
                ElementsAre("two cats", "две кошки"));
    EXPECT_THAT(read(encoded("दो बिल्लियाँ\n两只猫\n", encoding)),
                ElementsAre("दो बिल्लियाँ", "两只猫"));
    // In the other byte order, U+3000 and U+4E00 look like Latin letters.
    EXPECT_THAT(read(encoded("一一一一天一个人\n两只猫\n", encoding)),
                ElementsAre("一一一一天一个人", "两只猫"));
  }
  for (const char* encoding : {"UTF-16LE", "UTF-16BE"}) {
    const std::string thai = "แมวสองตัวนอนอยู่บนเสื่อผืนเล็ก";  // ICU's detector alone misses this.
    EXPECT_THAT(read(encoded(concat(thai, '\n', thai, '\n'), encoding)), ElementsAre(thai, thai));
  }
  EXPECT_THAT(read("1\t\n2\t\n\n\n"), ElementsAre("1", "2", "", ""));
}

TEST_F(Lines, ControlAndSeparatorCharactersNeverSplitALine) {
  for (const std::string& inside : {"\0"s, "\t"s, "\v"s, "\f"s, "\r"s, "\x1A"s, "\x1C"s, "\x1E"s,
                                    "\x7F"s, "\u0085"s, "\u00A0"s, "\u2028"s, "\u2029"s, "   "s}) {
    EXPECT_THAT(read(concat("one", inside, "two\nthree", inside, "\n", inside, "\nfour\n")),
                ElementsAre("one two", "three", "", "four"));
  }
}

TEST_F(Lines, JoinedFilesLoseTheirMarksAndKeepTheirLines) {
  EXPECT_THAT(read(gzipped("\uFEFFone\r\n") + gzipped("\uFEFFtwo\n")), ElementsAre("one", "two"));
  for (const char* encoding : {"UTF-16LE", "UTF-16BE", "UTF-32LE", "UTF-32BE"}) {
    EXPECT_THAT(read(encoded("\uFEFFone\n\uFEFFtwo\n", encoding)), ElementsAre("one", "two"));
  }
}

TEST_F(Lines, ALongLineComesInPartsThatKeepItsWords) {
  const std::string line = join(std::vector<std::string>(30'000, "größe"), " ");
  const std::vector<std::string> parts = read(line + "\n");
  EXPECT_EQ(parts.size(), 4);
  EXPECT_TRUE(join(parts, " ") == line);
  EXPECT_THAT(read(std::string(200'000, 'x')), testing::Each(testing::SizeIs(testing::Lt(70'000))));
}

TEST_F(Lines, BrokenTextIsRefusedWithFileLineAndCause) {
  for (const char* bytes : {"gr\xF6\xDF", "\xC0\x80", "\xED\xA0\x80", "\xF4\x90\x80\x80", "\xC3"}) {
    EXPECT_THAT([&] { read("one\ntwo\n"s + bytes); },
                refuses("text.txt, line 3", "UTF-8", "--encoding=latin1", "iconv"));
  }
  const std::string wide = encoded("\uFEFFone\n😀", "UTF-16LE");
  for (const size_t cut : {1, 2}) {
    EXPECT_THAT([&] { read(wide.substr(0, wide.size() - cut)); }, refuses("line 2", "UTF-16"));
  }
}

TEST_F(Lines, TheLineOfInvalidBytesIsRightInAnyChunk) {
  for (const int lines : {0, 1, 65'535, 65'536, 100'000}) {
    const std::string valid = join(std::vector<std::string>(lines + 1), "one\n");
    for (const char* start : {"", "caf"}) {
      EXPECT_THAT([&] { read(concat(valid, start, "\xE9\ntwo\n")); },
                  refuses(concat("line ", lines + 1, ':')));
    }
  }
}

TEST_F(Lines, AGivenEncodingAppliesToFilesThatAreNotUnicode) {
  EXPECT_THAT(read("gr\xF6\xDF\n", "latin1"), ElementsAre("größ"));
  EXPECT_THAT(read(gzipped("\x93\x80\x94\r\n"), "windows-1252"), ElementsAre("“€”"));
  EXPECT_THAT(read(encoded("两只猫\n", "GB18030"), "gb18030"), ElementsAre("两只猫"));
  EXPECT_THAT(read("größ\n", "latin1"), ElementsAre("größ"));
  EXPECT_THAT(read(encoded("\uFEFFgröß\n", "UTF-16LE"), "latin1"), ElementsAre("größ"));
  EXPECT_THAT(read(encoded("two cats\n", "UTF-16LE"), "utf-16"), ElementsAre("two cats"));
  EXPECT_THAT(read(encoded("两只猫", "UTF-16LE"), "UTF-16LE"), ElementsAre("两只猫"));

  EXPECT_THAT([&] { read("one\n\xE9\n", "ascii"); }, refuses("line 2", "--encoding is right"));
  EXPECT_THAT([&] { read("one\n", "klingon"); }, refuses("'klingon'", "latin1"));
  EXPECT_THAT([&] { read("\xE9\n", std::nullopt); }, refuses("Fix the line, or convert"));
}

TEST_F(Lines, EveryCompressionIsReadAndItsTruncationIsRefused) {
  for (const int filter : {ARCHIVE_FILTER_BZIP2, ARCHIVE_FILTER_XZ, ARCHIVE_FILTER_ZSTD}) {
    const std::string whole = packed(ARCHIVE_FORMAT_RAW, filter, {{"text", "one\ntwo\n"}});
    EXPECT_THAT(read(whole), ElementsAre("one", "two"));
    EXPECT_THAT(read(whole + whole), ElementsAre("one", "two", "one", "two"));
    constexpr size_t longest_signature = 14;
    for (size_t length = longest_signature; length < whole.size(); ++length) {
      EXPECT_THAT([&] { read(whole.substr(0, length)); },
                  refuses("text.txt", "cut short", "download or copy it again"))
          << "filter " << filter << ", " << length << " bytes";
    }
  }
  EXPECT_THAT(read(gzipped(gzipped("one\n"))), ElementsAre("one"));
  EXPECT_THAT(read(gzipped("")), ElementsAre());
  EXPECT_THAT(read(""), ElementsAre());
}

TEST_F(Lines, AGzipFileWithAWrongChecksumIsRefused) {
  EXPECT_THAT([&] { read(with_wrong_checksum(gzipped("one\ntwo\n"))); },
              refuses("text.txt", "damaged gzip"));
}

TEST_F(Lines, OtherPackagingIsRefusedByName) {
  const std::string gzip = gzipped("one\ntwo\n");
  EXPECT_THAT([&] { read(gzip.substr(0, gzip.size() - 3)); }, refuses("text.txt", "cut short"));
  EXPECT_THAT([&] { read(packed(ARCHIVE_FORMAT_ZIP, ARCHIVE_FILTER_NONE, {{"a", "one\n"}})); },
              refuses("is an archive", "ZIP", "Unpack"));
  EXPECT_THAT([&] { read(packed(ARCHIVE_FORMAT_TAR, ARCHIVE_FILTER_GZIP, {{"a", "one\n"}})); },
              refuses("is an archive", "tar", "Unpack"));
  EXPECT_THAT([&] { LineReader{folder.path()}; }, refuses("is a folder"));
  EXPECT_THAT([&] { LineReader{folder / "absent"}; }, refuses("absent", "No such file"));
}

TEST(Untar, ExtractsOnlyTheWantedFilesAndOnlyFromAValidArchive) {
  const ScratchFolder folder;
  const Path out = folder / "out";
  const auto extract = [&](const std::string& bytes, const std::vector<std::string>& members) {
    untar(save(folder / "corpus.tgz", bytes), members, out);
  };
  const std::string tar =
      packed(ARCHIVE_FORMAT_TAR, ARCHIVE_FILTER_NONE, {{"./dev/a", "one"}, {"dev/b", "two"}});
  // With enough padding that the checksum lies beyond what libarchive reads.
  const std::string damaged = with_wrong_checksum(gzipped(tar + std::string(1 << 20, '\0')));
  EXPECT_THAT([&] { extract(damaged, {"dev/a"}); }, refuses("corpus.tgz", "damaged gzip"));
  EXPECT_THAT([&] { extract(tar, {"dev/a", "dev/c"}); }, refuses("corpus.tgz", "no file dev/c"));
  EXPECT_THAT([&] { extract("<html>404</html>", {"dev/a"}); }, refuses("not a tar archive"));
  EXPECT_TRUE(is_empty(out));

  extract(gzipped(tar), {"dev/a"});
  EXPECT_EQ(read_file(out / "dev/a"), "one");
  EXPECT_FALSE(exists(out / "dev/b"));
}

TEST(Idx, SizesInTheHeaderAreCheckedBeforeTheyAreTrusted) {
  const ScratchFolder folder;
  const auto read = [&](const std::string& bytes) {
    IdxReader reader(save(folder / "images", bytes));
    for (int64_t item = 0; item < reader.count(); ++item) reader.next();
    reader.finish();
  };
  EXPECT_THAT([&] { read(idx_file({1, ~0U, ~0U}, "")); }, refuses("images", "larger than 16"));
  EXPECT_THAT([&] { read(idx_file({~0U, 0, 2}, "")); }, refuses("empty"));
  EXPECT_THAT([&] { read(idx_file({~0U, 2, 2}, "abcd")); }, refuses("cut short"));
  EXPECT_THAT([&] { read(idx_file({1, 2, 2}, "abcde")); }, refuses("extra data after the 1 item"));
  EXPECT_THAT([&] { read("<html>404</html>"); }, refuses("nor an IDX file", "error page"));
}

/// The check throws if a parser misbehaves. Both outcomes must occur, or the inputs test little.
void check_mutations(bool (*check)(std::string_view), const std::vector<std::string>& seeds) {
  constexpr int trials = 2000;
  for (const std::string& seed : seeds) ASSERT_TRUE(check(seed));
  RandomStream random(2);
  int accepted = 0;
  for (int trial = 0; trial < trials; ++trial) {
    accepted += check(mutated(seeds[trial % seeds.size()], random)) ? 1 : 0;
  }
  EXPECT_GT(accepted, trials / 50);
  EXPECT_LT(accepted, trials - trials / 50);
}

TEST(Mutated, IdxFilesAreRefusedOrReadExactly) {
  const std::string images = idx_file({3, 2, 4}, std::string(24, 'p'));
  check_mutations(check_idx, {images, gzipped(images), idx_file({5}, "01234")});
}

std::vector<std::string> seeds_of(const char* fuzzer) {
  std::vector<std::string> seeds;
  for (const Path& path : list_files("", Path(RINGTRAIN_TESTS_DIR) / "fuzz/seeds" / fuzzer)) {
    seeds.push_back(read_file(path));
  }
  return seeds;
}

TEST(Mutated, SafetensorsAreRefusedOrFitTheirFile) {
  check_mutations(check_safetensors, seeds_of("safetensors"));
}

TEST(Mutated, ModelConfigsAreRefusedOrCanBeExported) {
  check_mutations(check_model_config, seeds_of("model_config"));
}

TEST(Mutated, TokenizersAreRefusedOrGiveTheTextBack) {
  check_mutations(check_tokenizer, seeds_of("tokenizer"));
}

TEST(Mutated, TokenFilesAreRefusedOrHaveOnlyKnownTokens) {
  check_mutations(check_token_file, seeds_of("token_file"));
}

TEST(Mutated, TextIsRefusedOrComesOutClean) {
  const std::string text = "\uFEFFone größe\r\n\n日本語 😀\u2028x\rlast";
  check_mutations(check_text,
                  {text, gzipped(text), encoded(text, "UTF-16BE"), encoded(text, "UTF-32LE")});
}

TEST(Mutated, HyperparametersAreRefusedOrKeepTheirTypes) {
  check_mutations(check_hparams, {"flag=True, count = 1e3", "rate=1e-3,name='adam w'",
                                  "count=9223372036854775807,rate=-1.5e308,"});
}

}  // namespace
}  // namespace ringtrain
