#include <algorithm>
#include <numeric>
#include <random>

#include "library/array.h"
#include "library/checks.h"

namespace library_test {
namespace {

using namespace ringtrain;

// MPI has no bf16, so it works on doubles throughout. The values are such that no type rounds.
using Numbers = std::vector<double>;

template <class Element>
std::vector<Element> narrowed(const Numbers& numbers) {
  using Step = std::conditional_t<std::is_same_v<Element, BFloat16>, float, Element>;
  std::vector<Element> values(numbers.size());
  std::ranges::transform(numbers, values.begin(),
                         [](double x) { return Element(static_cast<Step>(x)); });
  return values;
}

std::vector<int> starts_of(const std::vector<int>& counts) {
  std::vector<int> starts(counts.size() + 1);
  std::partial_sum(counts.begin(), counts.end(), starts.begin() + 1);
  return starts;
}

template <class Element>
class Round {
 public:
  Round(Communicator& ours, MPI_Comm same, int seed)
      : ours_(ours), same_(same), shared_(seed), own_(seed * 100 + ours.rank()) {}

  void run(int kind) {
    constexpr std::array kinds{&Round::allreduce,     &Round::overlapping, &Round::grouped,
                               &Round::reducescatter, &Round::broadcast,   &Round::allgather,
                               &Round::alltoall};
    (this->*kinds.at(kind))();
  }

 private:
  /// Around the sizes at which the algorithms change, and beyond a segment.
  static int draw_count(std::mt19937& random) {
    constexpr std::array limits{1, 3, 9, 300, 1500, 9000, 150'000};
    const int limit = limits[random() % limits.size()];
    return static_cast<int>(random() % limit);
  }

  Reduction draw_reduction() { return static_cast<Reduction>(shared_() % 5); }

  Numbers draw_values(int count) {
    constexpr std::array choices{-2.0, -1.0, 1.0, 2.0, 4.0, -8.0};
    Numbers values(count);
    for (double& value : values) value = choices[own_() % choices.size()];
    return values;
  }

  static MPI_Op operator_of(Reduction reduction) {
    const std::array operators{MPI_SUM, MPI_SUM, MPI_MIN, MPI_MAX, MPI_PROD};
    return operators.at(static_cast<size_t>(reduction));
  }

  Numbers completed(Numbers sums, Reduction reduction) const {
    if (reduction == Reduction::average) {
      for (double& sum : sums) sum /= ours_.size();
    }
    return sums;
  }

  Numbers reduced(Numbers values, Reduction reduction) const {
    MPI_Allreduce(MPI_IN_PLACE, values.data(), static_cast<int>(values.size()), MPI_DOUBLE,
                  operator_of(reduction), same_);
    return completed(values, reduction);
  }

  static void expect(std::span<const std::byte> found, const Numbers& wanted, const char* what) {
    const std::vector<Element> values = narrowed<Element>(wanted);
    require(std::ranges::equal(found, std::as_bytes(std::span(values))), what, " of ",
            wanted.size(), ' ', name_of(dtype_of<Element>()), " values differs from MPI's");
  }

  static void expect(const Blocks& found, const Numbers& wanted, const std::vector<int>& starts,
                     const char* what) {
    require(std::ranges::equal(found.offsets, starts), what, " gives other offsets than MPI");
    expect(fetch(found.all<Element>().data(), found.values.bytes()), wanted, what);
  }

  void allreduce() {
    const Numbers values = draw_values(draw_count(shared_));
    const Reduction reduction = draw_reduction();
    const Array array(narrowed<Element>(values));
    ours_.allreduce(array.buffer(), reduction);
    expect(array.bytes(), reduced(values, reduction), "allreduce");
  }

  /// More at once than there are channels, finished in each of the three ways.
  void overlapping() {
    const Reduction reduction = draw_reduction();
    std::vector<Numbers> values(6);
    std::vector<Array<Element>> arrays;
    std::vector<Pending> pending;
    for (Numbers& one : values) {
      one = draw_values(draw_count(shared_));
      arrays.emplace_back(narrowed<Element>(one));
      pending.push_back(
          ours_.allreduce_async(arrays.back().buffer(), reduction, concat(arrays.size())));
    }
    pending[3].wait();
    while (!pending[4].done()) {
    }
    pending.clear();
    for (size_t at = 0; at < values.size(); ++at)
      expect(arrays[at].bytes(), reduced(values[at], reduction), "allreduce_async");
  }

  void grouped() {
    const Reduction reduction = draw_reduction();
    const Numbers other = draw_values(5);
    const Array of_other_type(narrowed<double>(other));
    std::vector<Numbers> values(shared_() % 6);
    std::vector<Array<Element>> arrays;
    std::vector<Buffer> group;
    for (Numbers& one : values) {
      one = draw_values(draw_count(shared_));
      group.push_back(arrays.emplace_back(narrowed<Element>(one)).buffer());
    }
    group.insert(group.begin() + std::ssize(group) / 2, of_other_type.buffer());
    ours_.grouped_allreduce(group, reduction);
    for (size_t at = 0; at < values.size(); ++at)
      expect(arrays[at].bytes(), reduced(values[at], reduction), "grouped_allreduce");
    require(of_other_type.bytes() == Array(reduced(other, reduction)).bytes(),
            "a group's odd type differs from MPI's");
  }

  void reducescatter() {
    const int ranks = ours_.size();
    const int drawn = draw_count(shared_);
    const int count = shared_() % 2 == 0 ? drawn : drawn / ranks * ranks;
    const Reduction reduction = draw_reduction();
    Numbers values = draw_values(count);
    const Array array(narrowed<Element>(values));
    const Portion own = ours_.reducescatter(array.buffer(), reduction);

    std::vector<int> counts(ranks, count / ranks);
    for (int rank = 0; rank < count % ranks; ++rank) ++counts[rank];
    MPI_Reduce_scatter(MPI_IN_PLACE, values.data(), counts.data(), MPI_DOUBLE,
                       operator_of(reduction), same_);
    values.resize(counts[ours_.rank()]);
    require(own.offset == starts_of(counts)[ours_.rank()], "reducescatter gives another part");
    const Bytes all = array.bytes();
    expect(std::span(all).subspan(own.offset * sizeof(Element), own.count * sizeof(Element)),
           completed(values, reduction), "reducescatter");
  }

  void broadcast() {
    const int count = draw_count(shared_);
    const auto root = static_cast<int>(shared_() % ours_.size());
    Numbers values = draw_values(count);
    const Array array(narrowed<Element>(values));
    ours_.broadcast(array.buffer(), root);
    MPI_Bcast(values.data(), count, MPI_DOUBLE, root, same_);
    expect(array.bytes(), values, "broadcast");
  }

  void allgather() {
    const int count = draw_count(shared_() % 3 == 0 ? shared_ : own_);
    const Numbers values = draw_values(count);
    const Blocks found = ours_.allgather(Array(narrowed<Element>(values)).buffer());
    std::vector<int> counts(ours_.size());
    MPI_Allgather(&count, 1, MPI_INT, counts.data(), 1, MPI_INT, same_);
    const std::vector<int> starts = starts_of(counts);
    Numbers all(starts.back());
    MPI_Allgatherv(values.data(), count, MPI_DOUBLE, all.data(), counts.data(), starts.data(),
                   MPI_DOUBLE, same_);
    expect(found, all, starts, "allgather");
  }

  void alltoall() {
    const bool even = shared_() % 3 == 0;
    std::vector<int> sent(ours_.size(), draw_count(own_));
    if (!even) std::ranges::generate(sent, [&] { return draw_count(own_); });
    const Numbers values = draw_values(starts_of(sent).back());
    const Blocks found =
        ours_.alltoall(Array(narrowed<Element>(values)).buffer(),
                       std::vector<int64_t>(sent.begin(), even ? sent.begin() : sent.end()));
    std::vector<int> received(sent.size());
    MPI_Alltoall(sent.data(), 1, MPI_INT, received.data(), 1, MPI_INT, same_);
    const std::vector<int> starts = starts_of(received);
    Numbers all(starts.back());
    MPI_Alltoallv(values.data(), sent.data(), starts_of(sent).data(), MPI_DOUBLE, all.data(),
                  received.data(), starts.data(), MPI_DOUBLE, same_);
    expect(found, all, starts, "alltoall");
  }

  Communicator& ours_;
  MPI_Comm same_;
  std::mt19937 shared_;  ///< The same on every rank
  std::mt19937 own_;
};

template <class Element>
void play(Communicator& ours, MPI_Comm same, int round) {
  Round<Element>(ours, same, round).run(round % 7);
}

}  // namespace

void compare_with_mpi(Communicator& ours, MPI_Comm same, int rounds) {
  constexpr std::array types{play<float>, play<double>, play<BFloat16>, play<int32_t>,
                             play<int64_t>};
  for (int round = 0; round < rounds; ++round) types[round % types.size()](ours, same, round);
  ours.barrier();
}

}  // namespace library_test
