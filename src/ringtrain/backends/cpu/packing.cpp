#include "ringtrain/backends/cpu/packing.h"

#include <algorithm>

#include "ringtrain/backends/cpu/vectors.h"
#include "ringtrain/core/integers.h"

namespace ringtrain::cpu {
namespace {

template <int lanes, class Element>
void widen(const Element* from, int64_t count, float* to) {
  int64_t at = 0;
  for (; at + lanes <= count; at += lanes) {
    Vector<lanes> values;
    load(from + at, values);
    save(values, to + at);
  }
  for (; at < count; ++at) to[at] = static_cast<float>(from[at]);
}

// Cuts a line into pieces of `width`, which go `stride` apart. It copies whole vectors where the
// line allows, so it may write past a piece into the place of the next line's.
template <int lanes, int width, class Element>
void cut(const Element* line, int64_t length, float* to, int64_t stride) {
  constexpr int64_t copied = round_up(width, lanes);
  int64_t at = 0;
  for (; at + copied <= length; at += width, to += stride) widen<lanes>(line + at, copied, to);
  if (at + width <= length) {
    widen<2>(line + at, width, to);
    at += width;
    to += stride;
  }
  widen<4>(line + at, length - at, to);
}

template <int lanes, class Element>
void pack(Packing::Source kind, Rectangle source, float* to, int64_t begin, int64_t end) {
  constexpr Tiling tiling(lanes);
  const auto at = [&](int64_t line) {
    return reinterpret_cast<const Element*>(source.first) + line * source.stride;
  };
  switch (kind) {
    case Packing::Source::left:
      for (int64_t line = begin; line < end; ++line) {
        widen<lanes>(at(line), source.length, to + line * Tiling::left_stride);
      }
      return;
    case Packing::Source::transposed_left:
      for (int64_t line = begin; line < end; ++line) {
        cut<lanes, tiling.rows>(at(line), source.length, to + line * tiling.rows,
                                tiling.strip_size());
      }
      return;
    case Packing::Source::right:
      for (int64_t line = begin; line < end; ++line) {
        cut<lanes, tiling.columns>(at(line), source.length, to + line * tiling.columns,
                                   tiling.panel_size());
      }
      return;
    case Packing::Source::transposed_right:
      for (int64_t line = begin; line < end; line += lanes) {
        transpose<lanes>(at(line), source.stride, std::min<int64_t>(lanes, end - line),
                         source.length,
                         to + line / tiling.columns * tiling.panel_size() + line % tiling.columns,
                         tiling.columns);
      }
      return;
  }
}

}  // namespace

Packing::Packing(VectorLevel level, Source kind, const Rectangle& source, float* target,
                 int64_t instalments)
    : level_(level),
      kind_(kind),
      source_(source),
      target_(target),
      lines_each_(divide_up(source.lines, instalments)) {}

int64_t Packing::next_lines() const { return std::min(lines_each_, source_.lines - fetched_); }

Region Packing::upcoming() const {
  if (next_lines() == 0) return {};
  return source_.part(fetched_, 0, next_lines(), source_.length).region();
}

void Packing::advance() {
  fetched_ += next_lines();
  // A transposition takes as many lines at once as a vector has lanes.
  pack_up_to(kind_ == Source::transposed_right ? fetched_ & -int64_t{lanes_of(level_)} : fetched_);
}

void Packing::pack_up_to(int64_t line) {
  if (line == packed_) return;
  run_vectorised(level_, [&](auto lanes) {
    if (source_.element_size == sizeof(BFloat16)) {
      return pack<lanes, BFloat16>(kind_, source_, target_, packed_, line);
    }
    pack<lanes, float>(kind_, source_, target_, packed_, line);
  });
  packed_ = line;
}

}  // namespace ringtrain::cpu
