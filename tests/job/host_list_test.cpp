#include "ringtrain/job/host_list.h"

#include <iomanip>

#include "ringtrain/core/random.h"
#include "support/expect.h"

namespace ringtrain {
namespace {

using testing::ElementsAre;

auto expanding(const std::string& list) {
  return [list] { expand_host_list(list); };
}

TEST(HostList, ExpandsRangesAndKeepsTheirPadding) {
  EXPECT_THAT(expand_host_list("n[009-011]"), ElementsAre("n009", "n010", "n011"));
  EXPECT_THAT(expand_host_list("n[9-10]"), ElementsAre("n9", "n10"));
  EXPECT_THAT(expand_host_list("a-b[810-811]"), ElementsAre("a-b810", "a-b811"));
  EXPECT_THAT(expand_host_list("r[1-2]n[01-02]"), ElementsAre("r1n01", "r1n02", "r2n01", "r2n02"));
  EXPECT_THAT(expand_host_list("x,y,z"), ElementsAre("x", "y", "z"));
  EXPECT_THAT(expand_host_list("n[7,1-2]-ib gpu"), ElementsAre("n7-ib", "n1-ib", "n2-ib", "gpu"));
  EXPECT_THAT(expand_host_list(""), ElementsAre());
}

TEST(HostList, SaysWhatIsWrongWithAMalformedList) {
  EXPECT_THAT(expanding("n[3-1]"), refuses("'n[3-1]'", "3-1", "backwards"));
  EXPECT_THAT(expanding("n[1-"), refuses("needs a number after character 4"));
  EXPECT_THAT(expanding("n[1-2"), refuses("needs ']' after character 5"));
  EXPECT_THAT(expanding("n[]"), refuses("needs a number"));
  EXPECT_THAT(expanding("n[[1]]"), refuses("needs a number"));
  EXPECT_THAT(expanding("n1]"), refuses("without a '['"));
  EXPECT_THAT(expanding("n[99999999999999999999]"), refuses("too large"));
}

TEST(HostList, RefusesTooManyHostsBeforeExpandingAny) {
  EXPECT_EQ(std::ssize(expand_host_list("r[1-256]n[1-256]")), max_listed_hosts);
  EXPECT_THAT(expand_host_list("n[9223372036854775807]"), ElementsAre("n9223372036854775807"));
  // All but the first two would never finish, or overflow a count.
  for (const char* list : {"n[0-65536]", "r[1-256]n[1-256],x", "n[0-9223372036854775807]",
                           "a[1-65536]b[1-65536]c[1-65536]d[1-65536]"}) {
    EXPECT_THAT(expanding(list), refuses("more than 65,536 hosts"));
  }
  EXPECT_THAT(expanding(std::string(254, 'n') + "[9-10]"), refuses("more than 255 characters"));
}

TEST(HostList, GivesBackTheHostsThatAListWasWrittenFrom) {
  RandomStream random(4);
  for (int trial = 0; trial < 500; ++trial) {
    std::vector<std::string> hosts;
    std::vector<std::string> patterns(1 + random.below(3));
    for (std::string& pattern : patterns) {
      const std::string prefix = concat("r", random.below(20), "-n");
      std::vector<std::string> ranges(1 + random.below(3));
      for (std::string& range : ranges) {
        const auto padded = [width = static_cast<int>(random.below(5))](uint64_t number) {
          return concat(std::setfill('0'), std::setw(width), number);
        };
        const uint64_t first = random.below(110);
        const uint64_t last = first + random.below(12);
        range = first == last ? padded(first) : concat(padded(first), '-', padded(last));
        for (uint64_t number = first; number <= last; ++number) {
          hosts.push_back(prefix + padded(number));
        }
      }
      pattern = concat(prefix, '[', join(ranges, ","), ']');
    }
    ASSERT_EQ(expand_host_list(join(patterns, ",")), hosts) << join(patterns, ",");
  }
}

TEST(HostList, RefusesRandomTextOrExpandsItToPlainNames) {
  constexpr std::array pieces{"n", "[", "]", "-", ",", " ", "0", "12", "[1-2]", "[08,3]"};
  RandomStream random(5);
  int expanded = 0;
  int refused = 0;
  for (int trial = 0; trial < 3000; ++trial) {
    std::string list;
    for (uint64_t left = random.below(7); left > 0; --left) {
      list += pieces[random.below(pieces.size())];
    }
    try {
      const std::vector<std::string> hosts = expand_host_list(list);
      ASSERT_EQ(join(hosts, "").find_first_of("[], "), std::string::npos) << list;
      ASSERT_EQ(expand_host_list(join(hosts, ",")), hosts) << list;
      ++expanded;
    } catch (const InputError&) {
      ++refused;
    }
  }
  EXPECT_GT(std::min(expanded, refused), 500);
}

TEST(HostList, CompressesToAListThatExpandsToTheSameHosts) {
  const std::vector<std::string> hosts{"gpu08", "gpu09", "gpu10", "gpu12", "login",
                                       "n9",    "n10",   "r1n1",  "r2n1"};
  EXPECT_EQ(compress_host_list(hosts), "gpu[08-10,12],login,n9,n10,r1n1,r2n1");
  EXPECT_EQ(expand_host_list(compress_host_list(hosts)), hosts);
  EXPECT_EQ(compress_host_list({"n2", "n1", "n2"}), "n[1-2]");
  EXPECT_EQ(compress_host_list({}), "");
}

}  // namespace
}  // namespace ringtrain
