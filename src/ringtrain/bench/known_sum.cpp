#include "ringtrain/bench/known_sum.h"

#include <algorithm>
#include <cstring>

#include "ringtrain/core/random.h"

namespace ringtrain {
namespace {

/// The period is prime, so that a misplaced segment is detected.
constexpr size_t period = 1021;

template <class Element>
std::vector<std::byte> bytes_as(const std::vector<float>& numbers) {
  const std::vector<Element> elements(numbers.begin(), numbers.end());
  const auto bytes = std::as_bytes(std::span(elements));
  return {bytes.begin(), bytes.end()};
}

std::vector<std::byte> encode(const std::vector<float>& numbers, DType dtype) {
  switch (dtype) {
    case DType::bf16:
      return bytes_as<BFloat16>(numbers);
    case DType::fp64:
      return bytes_as<double>(numbers);
    case DType::int32:
      return bytes_as<int32_t>(numbers);
    case DType::int64:
      return bytes_as<int64_t>(numbers);
    default:
      return bytes_as<float>(numbers);
  }
}

}  // namespace

KnownSum::KnownSum(DType dtype, int rank, int ranks, uint64_t variant) {
  std::vector<float> terms(period);
  std::vector<float> sums(period);
  for (int from = 0; from < ranks; ++from) {
    RandomStream random(variant, from);
    for (size_t at = 0; at < period; ++at) {
      const auto term = static_cast<float>(random.below(max_ranks(dtype) / ranks + 1));
      sums[at] += term;
      if (from == rank) terms[at] = term;
    }
  }
  for (size_t at = 0; at < period; ++at) {
    terms.push_back(terms[at]);
    sums.push_back(sums[at]);
  }
  terms_ = encode(terms, dtype);
  sums_ = encode(sums, dtype);
}

void KnownSum::fill(const Tensor& terms, int64_t first) const {
  const size_t each = size_of(terms.dtype());
  const std::byte* pattern = terms_.data() + first % period * each;
  auto* bytes = static_cast<std::byte*>(terms.raw());
  for (size_t at = 0; at < terms.bytes(); at += period * each) {
    std::copy_n(pattern, std::min(period * each, terms.bytes() - at), bytes + at);
  }
}

int64_t KnownSum::count_wrong(const Tensor& sums, int64_t first) const {
  const size_t each = size_of(sums.dtype());
  const std::byte* pattern = sums_.data() + first % period * each;
  int64_t wrong = 0;
  for (size_t start = 0; start < sums.bytes(); start += period * each) {
    const std::byte* found = static_cast<const std::byte*>(sums.raw()) + start;
    const size_t length = std::min(period * each, sums.bytes() - start);
    if (std::memcmp(found, pattern, length) == 0) continue;
    for (size_t at = 0; at < length; at += each) {
      wrong += std::memcmp(found + at, pattern + at, each) == 0 ? 0 : 1;
    }
  }
  return wrong;
}

}  // namespace ringtrain
