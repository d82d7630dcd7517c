#include <algorithm>
#include <numeric>

#include "conformance/checks.h"
#include "conformance/finite_differences.h"

namespace ringtrain::conformance {
namespace {

using Lengths = std::vector<int64_t>;

struct Size {
  Lengths queries;
  Lengths keys;  ///< Empty for causal attention
  int64_t heads, depth;
  int64_t padding_rows = 0;
  /// Of the queries. Large scores overflow a softmax that does not subtract their maximum.
  double deviation = 1;
  int64_t group = 1;     ///< Query heads per key-value head
  bool stacked = false;  ///< The queries lie in key_value.

  const Lengths& key_lengths() const { return keys.empty() ? queries : keys; }
};

struct Options {
  float dropout = 0;
  Placement placement = Placement::whole;
  bool saves = true;  ///< The backward op gets the forward op's output and log-sum-exp.
};

int64_t total(const Lengths& lengths) { return std::reduce(lengths.begin(), lengths.end()); }

std::string describe(const Lengths& lengths) {
  std::vector<std::string> numbers;
  for (const int64_t length : lengths) numbers.push_back(concat(length));
  return concat('[', join(numbers, ", "), ']');
}

// The padding rows hold NaN, which shows if a backend reads past the last sequence.
Tensor stage_rows(Stage& stage, const char* name, DType compute, Shape shape,
                  const Lengths& lengths, double deviation = 1) {
  const int64_t used = total(lengths) * shape.columns();
  return stage.input(name, compute, shape,
                     [used, draw = spread(deviation)](RandomStream& random, int64_t index) {
                       return index < used ? draw(random, index) : NAN;
                     });
}

Attention stage_attention(Stage& stage, DType compute, const Size& size, float dropout) {
  const int64_t width = size.heads * size.depth;
  const int64_t rows = total(size.queries) + size.padding_rows;
  const Lengths& keys = size.key_lengths();
  const Shape key_value{
      total(keys) + size.padding_rows * (size.keys.empty() || size.stacked ? 1 : 2),
      2 * width / size.group + (size.stacked ? width : 0)};
  return {.query = size.stacked ? Tensor()
                                : stage_rows(stage, "query", compute, {rows, width}, size.queries,
                                             size.deviation),
          .key_value = stage_rows(stage, "key_value", compute, key_value, keys),
          .queries = stage.sequences(size.queries),
          .keys = stage.sequences(keys),
          .heads = size.heads,
          .causal = size.keys.empty(),
          .dropout = stage.dropout(dropout, rows),
          .key_value_heads = size.group == 1 ? 0 : size.heads / size.group};
}

// For a weighted mean of values of about `size`. The scores' error is the weights' relative error;
// a backend may round both the scores and the weights to the compute type.
Tolerance averaging(const Attention& op, const Size& size, double value_size) {
  const auto terms = static_cast<int64_t>(std::sqrt(size.depth + op.keys.longest)) + 4;
  return summing(terms, value_size * size.deviation) +
         passing_through(op.key_value.dtype(), 2 * value_size);
}

void stage_forward(Stage& stage, Attention& op, const Size& size, bool saves) {
  op.output =
      stage.output("output", op.key_value.dtype(), op.output_shape(), averaging(op, size, 1));
  if (saves) {
    op.log_sum_exp = stage.clobbered("log_sum_exp", DType::fp32, {op.heads, op.output.rows()});
  }
  stage.backend().run(op);
}

AttentionGradients stage_backward(Stage& stage, const Attention& op, const Size& size) {
  // A key collects from every query of its sequence, with weights that sum to one over the keys.
  double crowding = 1;
  for (size_t index = 0; index < size.keys.size(); ++index) {
    crowding = std::max(crowding, std::sqrt(size.queries[index]) / size.keys[index]);
  }
  crowding *= std::sqrt(size.group);
  const DType compute = op.key_value.dtype();
  const AttentionGradients gradients{
      .output = stage_rows(stage, "output gradient", compute, op.output_shape(), size.queries),
      .query = op.query ? stage.output("query gradient", compute, op.query.shape(),
                                       averaging(op, size, 1.5))
                        : Tensor(),
      .key_value = stage.output("key_value gradient", compute, op.key_value.shape(),
                                averaging(op, size, 1.5 * crowding * size.deviation))};
  stage.backend().run(AttentionBackward{op, gradients});
  return gradients;
}

void compare_attention(Backend& backend, DType compute, const Size& size, const Options& options,
                       bool backward) {
  const std::string what =
      concat(size.keys.empty() ? "causal " : "", backward ? "attention_backward" : "attention",
             " of ", describe(size.queries), size.stacked ? " stacked" : "", " queries on ",
             describe(size.key_lengths()), " keys, ", size.heads, " heads of ", size.depth,
             " in groups of ", size.group, ", dropout ", options.dropout,
             options.saves ? "" : ", nothing saved");
  compare(backend, what, options.placement, [&](Stage& stage) {
    Attention op = stage_attention(stage, compute, size, options.dropout);
    if (options.saves || !backward) stage_forward(stage, op, size, options.saves);
    if (backward) stage_backward(stage, op, size);
  });
}

void compare_attentions(Backend& backend, DType compute, bool backward) {
  std::vector<Size> sizes{
      {{}, {}, 2, 4},
      {{}, {}, 2, 4, 3},
      {{1}, {}, 1, 1},
      {{1}, {1}, 1, 1},
      {{3, 1, 7}, {}, 3, 5, 2},
      {{5, 1, 11}, {2, 13, 1}, 2, 17, 3},
      {{32, 32}, {32, 32}, 2, 64},
      {{17, 33}, {}, 2, 32, 14},
      {{131}, {}, 1, 8},
      {{2, 67}, {263, 5}, 1, 19, 1},
      {{2}, {1031}, 1, 3},
      {{3, 2}, {4, 6}, 8, 128},
      {{9, 2}, {}, 1, 80, 70},
      {.queries = {5, 3}, .keys = {7, 2}, .heads = 2, .depth = 136, .group = 2},
      {.queries = {7, 35}, .keys = {40, 3}, .heads = 6, .depth = 8, .group = 3},
      {.queries = {34, 2}, .heads = 4, .depth = 48, .padding_rows = 5, .group = 2, .stacked = true},
      {.queries = {6, 9},
       .keys = {6, 9},
       .heads = 3,
       .depth = 7,
       .padding_rows = 1,
       .stacked = true}};
  // In bf16 such scores may be rounded to whole numbers, so there is no one right answer.
  if (compute == DType::fp32) sizes.push_back({{9, 4}, {6, 71}, 2, 8, 0, 100});
  for (const Size& size : sizes) {
    for (const Options& options :
         {Options{}, Options{0.3F, Placement::slice}, Options{.dropout = 0.3F, .saves = false}}) {
      compare_attention(backend, compute, size, options, backward);
    }
  }
  // As in a step of decoding.
  for (const Size& size : {Size{.queries = {1, 1, 1},
                                .keys = {5, 1, 130},
                                .heads = 6,
                                .depth = 19,
                                .padding_rows = 2,
                                .group = 3},
                           Size{.queries = {1, 1}, .heads = 2, .depth = 32, .stacked = true}}) {
    compare_attention(backend, compute, size, {.saves = false}, backward);
  }
}

void check_attention(Backend& backend, DType compute) {
  compare_attentions(backend, compute, false);
}

void check_attention_backward(Backend& backend, DType compute) {
  compare_attentions(backend, compute, true);
}

void check_attention_tiles(Backend& backend, DType compute, int64_t head_size) {
  // Around the edges of 16 and 64 rows. The last length is several tiles: of 32 rows in a batch of
  // sentences, and of 128 rows in one that has a document.
  for (const int64_t longest : {131, 391}) {
    const Lengths lengths{16, 1, 65, 15, 64, 17, 63, longest};
    const Lengths others{65, 17, 1, longest, 16, 63, 15, 64};
    const int64_t group = longest == 131 ? 2 : 1;
    for (const Size& size : {Size{.queries = lengths,
                                  .heads = group,
                                  .depth = head_size,
                                  .group = group,
                                  .stacked = true},
                             Size{.queries = lengths,
                                  .keys = others,
                                  .heads = 1,
                                  .depth = head_size,
                                  .padding_rows = 4}}) {
      for (const float dropout : {0.0F, 0.3F}) {
        compare_attention(backend, compute, size, {dropout}, /*backward=*/true);
      }
    }
  }
}

void differentiate_attention(Backend& backend) {
  for (const Size& size :
       {Size{{3, 2}, {}, 2, 3, 1}, Size{{2, 3}, {4, 2}, 2, 3, 1},
        Size{.queries = {3, 2}, .heads = 4, .depth = 2, .group = 2, .stacked = true}}) {
    Stage stage(backend);
    Attention op = stage_attention(stage, DType::fp32, size, 0.3F);
    stage_forward(stage, op, size, /*saves=*/true);
    const AttentionGradients gradients = stage_backward(stage, op, size);
    std::vector<double> given = stage.read(gradients.output);
    std::ranges::replace_if(given, [](double value) { return std::isnan(value); }, 0);
    std::vector<Derivative> derivatives{{"key_value", op.key_value, gradients.key_value}};
    if (op.query) derivatives.push_back({"the query", op.query, gradients.query});
    require_slopes(stage, op.causal ? "causal attention" : "attention", derivatives, [&] {
      backend.run(op);
      return weighted_sum(stage, op.output, given);
    });
  }
}

}  // namespace

void add_attention_cases(Cases& cases) {
  add_in_both_precisions(cases, "attention", check_attention);
  add_in_both_precisions(cases, "attention_backward", check_attention_backward);
  for (const int64_t head_size : {32, 64, 128}) {
    add_in_both_precisions(cases, concat("attention_tiles_", head_size),
                           [=](Backend& backend, DType compute) {
                             check_attention_tiles(backend, compute, head_size);
                           });
  }
  cases.push_back({"attention_finite_differences", differentiate_attention});
}

}  // namespace ringtrain::conformance
