// Divides attention among the threads, by blocks of queries. Each thread gets an equal share of
// the work, whatever the sequences' lengths are, and even if there are fewer heads than threads.
#include <cmath>
#include <optional>

#include "ringtrain/backends/cpu/flash_attention.h"
#include "ringtrain/backends/cpu/kernels.h"
#include "ringtrain/core/integers.h"

namespace ringtrain::cpu {
namespace {

class Schedule {
 public:
  explicit Schedule(const Attention& op) : op_(op) {
    const int32_t* queries = op.queries.offsets.data<int32_t>();
    const int32_t* keys = op.keys.offsets.data<int32_t>();
    for (int64_t sequence = 0; sequence < op.queries.count(); ++sequence) {
      const int64_t begin = queries[sequence];
      const int64_t end = queries[sequence + 1];
      for (int64_t head = 0; head < op.heads; ++head) {
        for (int64_t row = begin; row < end; row += QueryBlock::max_rows) {
          const int64_t rows = std::min(QueryBlock::max_rows, end - row);
          const int64_t seen = op.causal ? row + rows - begin : keys[sequence + 1] - keys[sequence];
          blocks_.push_back({sequence, head, row, rows, seen});
          work_before_.push_back(work_before_.back() +
                                 round_up(rows, 16) * (seen + op.head_size()));
        }
      }
    }
  }

  Loop loop(int64_t more_scratch = 0) const {
    const int64_t count = std::ssize(blocks_);
    return {count, work_before_.back() / std::max<int64_t>(count, 1),
            FlashAttention::scratch(op_) + more_scratch};
  }

  /// Calls visit(head, blocks, whether those are all of its blocks) for each key-value head in one
  /// thread's share. Only its first and its last head can be incomplete.
  void for_each_head(int thread, int threads, const auto& visit) const {
    const auto start_of = [&](int share) {
      return std::ranges::lower_bound(work_before_, work_before_.back() * share / threads) -
             work_before_.begin();
    };
    const auto head_of = [&](int64_t index) -> std::optional<KeyHead> {
      if (index < 0 || index == std::ssize(blocks_)) return std::nullopt;
      return KeyHead(op_, blocks_[index].sequence, blocks_[index].head);
    };
    const int64_t last = start_of(thread + 1);
    for (int64_t begin = start_of(thread), end = begin; begin < last; begin = end) {
      const KeyHead head(op_, blocks_[begin].sequence, blocks_[begin].head);
      while (end < last && head_of(end) == head) ++end;
      visit(head, std::span(blocks_).subspan(begin, end - begin),
            head_of(begin - 1) != head && head_of(end) != head);
    }
  }

 private:
  const Attention& op_;
  std::vector<QueryBlock> blocks_;
  std::vector<int64_t> work_before_{0};
};

/// What some blocks of queries give to the gradients of a head's keys and values.
struct KeyValueSums {
  KeyHead head;
  float* values;  ///< [2, the head's rows, head size]
};

// Adds up the parts of one head, and writes one of `shares` shares of its rows.
void store_share(const Attention& op, std::span<const KeyValueSums> parts, int share, int shares,
                 const Tensor& gradient) {
  const Floats to(gradient);
  const int64_t stride = gradient.columns();
  const int64_t depth = op.head_size();
  const KeyHead& head = parts[0].head;
  for (const int64_t half : {0, 1}) {
    const int64_t offset = head.offset + half * op.value_column();
    for (int64_t row = head.rows * share / shares; row < head.rows * (share + 1) / shares; ++row) {
      const int64_t at = (half * head.rows + row) * depth;
      float* total = parts[0].values + at;
      for (const KeyValueSums& part : parts.subspan(1))
        add_scaled(1, part.values + at, depth, total);
      to.copy_in(offset + row * stride, depth, total);
    }
  }
}

// A step of decoding has one query per sequence, which would leave a tile's lanes empty. So each
// score is a dot product, and the keys and values are read where they lie.
void attend_single_queries(const Resources& resources, const Attention& op) {
  const int64_t depth = op.head_size();
  const int64_t group = op.heads / op.key_heads();
  const int64_t stride = op.key_value.columns();
  const Floats key_value(op.key_value);
  const Loop loop{op.queries.count() * op.key_heads(), group * op.keys.longest * depth,
                  (2 * group + 1) * depth + group * op.keys.longest};
  Team(resources, loop).run([&](const Part& part) {
    float* buffer = part.scratch;
    float* queries = buffer + depth;
    float* outputs = queries + group * depth;
    float* weights = outputs + group * depth;
    for (int64_t item = part.begin; item < part.end; ++item) {
      const int64_t sequence = item / op.key_heads();
      const int64_t first_head = item % op.key_heads() * group;
      const auto [offset, keys] = KeyHead(op, sequence, first_head);
      const int64_t row = op.queries.offsets.data<int32_t>()[sequence];
      const int64_t query_offset = row * op.query_holder().columns() + op.query_column();
      Floats(op.query_holder()).copy_out(query_offset + first_head * depth, group * depth, queries);
      scale_by(1 / std::sqrt(static_cast<float>(depth)), group * depth, queries);
      for (int64_t index = 0; index < keys; ++index) {
        const float* key = key_value.read(offset + index * stride, depth, buffer);
        for (int64_t head = 0; head < group; ++head) {
          const float* query = queries + head * depth;
          weights[head * keys + index] =
              sum_over(depth, [=](int64_t at) { return query[at] * key[at]; });
        }
      }
      for (float* own = weights; own < weights + group * keys; own += keys) {
        scale_by(1 / exponentiate(own, maximum(own, keys), keys, own), keys, own);
      }
      std::fill_n(outputs, group * depth, 0.0F);
      const int64_t values = offset + op.value_column();
      for (int64_t index = 0; index < keys; ++index) {
        const float* value = key_value.read(values + index * stride, depth, buffer);
        for (int64_t head = 0; head < group; ++head) {
          add_scaled(weights[head * keys + index], value, depth, outputs + head * depth);
        }
      }
      Floats(op.output).copy_in((row * op.heads + first_head) * depth, group * depth, outputs);
    }
  });
}

void attend_in_blocks(const Resources& resources, const Attention& op) {
  const Schedule schedule(op);
  const Team team(resources, schedule.loop());
  team.run_plain([&](const Part& part) {
    FlashAttention flash(op, resources.vectors, part.scratch);
    schedule.for_each_head(part.index, team.size(), [&](const KeyHead& head, auto blocks, bool) {
      flash.select(head);
      for (const QueryBlock& block : blocks) flash.forward(block);
    });
  });
}

Tensor padding_rows(const Tensor& tensor, const Sequences& sequences) {
  const int64_t used = sequences.offsets.data<int32_t>()[sequences.count()];
  return tensor.slice(used * tensor.columns(), {tensor.rows() - used, tensor.columns()});
}

void attention(CpuBackend& cpu, const Attention& op) {
  const bool decodes = op.queries.longest == 1 && op.dropout.rate == 0 && !op.log_sum_exp;
  (decodes ? attend_single_queries : attend_in_blocks)(cpu.resources(), op);
  cpu.fill_zero(padding_rows(op.output, op.queries));
}

void attention_backward(CpuBackend& cpu, const AttentionBackward& backward) {
  const Attention& op = backward.forward;
  const AttentionGradients& gradients = backward.gradients;
  const VectorLevel vectors = cpu.resources().vectors;
  const Schedule schedule(op);
  const int64_t sums_size = 2 * round_up(op.keys.longest, 16) * op.head_size();
  const Team team(cpu.resources(), schedule.loop(2 * sums_size));
  // The sums of a head that several threads share wait in their scratch until all have finished.
  std::vector<std::vector<KeyValueSums>> waiting(team.size());
  team.run_plain([&](const Part& part) {
    FlashAttention flash(op, vectors, part.scratch + 2 * sums_size);
    std::vector<KeyValueSums>& own = waiting[part.index];
    schedule.for_each_head(part.index, team.size(),
                           [&](const KeyHead& head, auto blocks, bool is_whole) {
                             const KeyValueSums sums{head, part.scratch + own.size() * sums_size};
                             std::fill_n(sums.values, 2 * head.rows * op.head_size(), 0.0F);
                             flash.select(head);
                             for (const QueryBlock& block : blocks)
                               flash.backward(block, gradients, sums.values);
                             if (!is_whole) return own.push_back(sums);
                             run_vectorised(vectors, [&](auto /*lanes*/) {
                               store_share(op, {&sums, 1}, 0, 1, gradients.key_value);
                             });
                           });
  });
  std::vector<KeyValueSums> parts;
  for (const auto& own : waiting) parts.insert(parts.end(), own.begin(), own.end());
  if (!parts.empty()) {
    team.run([&](const Part& part) {
      for (auto begin = parts.begin(), end = begin; begin != parts.end(); begin = end) {
        while (end != parts.end() && end->head == begin->head) ++end;
        store_share(op, {begin, end}, part.index, team.size(), gradients.key_value);
      }
    });
  }
  if (gradients.query) cpu.fill_zero(padding_rows(gradients.query, op.queries));
  cpu.fill_zero(padding_rows(gradients.key_value, op.keys));
}

}  // namespace

void add_attention_kernels(Kernels& kernels) { kernels.add(attention, attention_backward); }

}  // namespace ringtrain::cpu
