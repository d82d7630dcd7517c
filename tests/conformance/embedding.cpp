#include "conformance/checks.h"
#include "conformance/finite_differences.h"

namespace ringtrain::conformance {
namespace {

constexpr float scale = 1.75F;

struct Size {
  int64_t rows, vocabulary, width;
  double common = 0;  ///< The share of the rows that have one and the same id
};

struct Lookup {
  Embedding op;
  Tensor given;
  Destination gradient;
};

// Runs both directions.
Lookup stage_lookup(Stage& stage, const Size& size, float dropout, bool add) {
  constexpr int64_t positions = 11;
  const Shape output{size.rows, size.width};
  const Shape table{size.vocabulary, size.width};
  const int64_t repeats = size.rows / size.vocabulary + 4 + std::lround(size.common * size.rows);
  const Draw any_id = steps(0, 1, size.vocabulary);
  const Draw ids = [&](RandomStream& random, int64_t row) -> double {
    const int64_t common_id = size.vocabulary / 2;
    return size.common > 0 && random.uniform() < size.common ? common_id : any_id(random, row);
  };
  const Lookup lookup{
      .op = {.ids = stage.input("ids", DType::int32, {size.rows}, ids),
             .positions =
                 stage.input("positions", DType::int32, {size.rows}, steps(0, 1, positions)),
             .table = stage.input("table", DType::fp32, table),
             .timing = stage.input("timing", DType::fp32, {positions, size.width}),
             .scale = scale,
             .dropout = stage.dropout(dropout, size.rows),
             .output = stage.output("output", DType::fp32, output, summing(2, scale))},
      .given = stage.input("output gradient", DType::fp32, output),
      .gradient =
          stage.destination("table gradient", DType::fp32, table, add, summing(repeats, scale))};
  stage.backend().run(lookup.op);
  Embedding kept = lookup.op;
  kept.output = {};
  stage.backend().run(EmbeddingBackward{kept, lookup.given, lookup.gradient});
  return lookup;
}

void check_embedding(Backend& backend) {
  const auto check = [&](const Size& size, float dropout, bool add) {
    const std::string what =
        concat("embedding of ", size.rows, " ids in ", Shape{size.vocabulary, size.width}, ", ",
               size.common, " of them equal, dropout ", dropout, add ? ", adding" : "");
    compare(backend, what, add ? Placement::slice : Placement::whole,
            [&](Stage& stage) { stage_lookup(stage, size, dropout, add); });
  };
  for (const Size& size : {Size{0, 5, 3}, Size{1, 1, 1}, Size{13, 3, 17}, Size{7, 301, 64},
                           Size{1031, 29, 37}, Size{19, 11, 1031}}) {
    check(size, 0, false);
    check(size, 0.3F, true);
    check(size, 0.3F, false);
  }
  // A GPU sorts the rows by id, one byte at a time, and then sums them in segments of 16.
  for (const Size& size : {Size{256, 9, 8, 1}, Size{273, 9, 8, 1}, Size{4500, 700, 12, 0.4},
                           Size{900, 257, 4}, Size{600, 70001, 1, 0.1}}) {
    check(size, 0.3F, false);
    check(size, 0, true);
  }
  check({33001, 1000, 2}, 0.3F, false);
}

void check_plain_embedding(Backend& backend, DType compute) {
  for (const Size& size : {Size{1, 1, 1}, Size{13, 3, 17}, Size{7, 301, 64}}) {
    compare(
        backend, concat("embedding without positions, of width ", size.width), Placement::whole,
        [&](Stage& stage) {
          stage.backend().run(Embedding{
              .ids = stage.input("ids", DType::int32, {size.rows}, steps(0, 1, size.vocabulary)),
              .table = stage.input("table", compute, {size.vocabulary, size.width}),
              .output = stage.output("output", DType::fp32, {size.rows, size.width}, exactly)});
        });
  }
}

void differentiate_embedding(Backend& backend) {
  Stage stage(backend);
  const Lookup lookup = stage_lookup(stage, {7, 4, 5}, 0.3F, false);
  require_slopes(stage, "embedding", {{"the table", lookup.op.table, lookup.gradient.tensor}}, [&] {
    backend.run(lookup.op);
    return weighted_sum(stage, lookup.op.output, stage.read(lookup.given));
  });
}

}  // namespace

void add_embedding_cases(Cases& cases) {
  cases.push_back({"embedding", check_embedding});
  add_in_both_precisions(cases, "plain_embedding", check_plain_embedding);
  cases.push_back({"embedding_finite_differences", differentiate_embedding});
}

}  // namespace ringtrain::conformance
