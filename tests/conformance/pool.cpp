#include "conformance/checks.h"
#include "conformance/finite_differences.h"

namespace ringtrain::conformance {
namespace {

struct Size {
  Shape input;
  int64_t window_height, window_width, stride;
  int64_t padding = 0;
};

// Runs both directions.
PoolBackward stage_pooling(Stage& stage, DType compute, Pool::Kind kind, const Size& size, bool add,
                           const Draw& draw) {
  Pool op{kind,
          stage.input("input", compute, size.input, draw),
          size.window_height,
          size.window_width,
          size.stride,
          size.padding};
  const int64_t pixels = size.window_height * size.window_width;
  const bool copies = kind == Pool::Kind::max;
  op.output =
      stage.output("output", compute, op.output_shape(), copies ? exactly : summing(pixels));
  const bool moves =
      copies && !add && size.stride >= std::max(size.window_height, size.window_width);
  PoolBackward backward{op, stage.input("output gradient", compute, op.output_shape()),
                        stage.destination("input gradient", compute, size.input, add,
                                          moves ? exactly : summing(pixels))};
  backward.forward.output = {};
  stage.backend().run(op);
  stage.backend().run(backward);
  backward.forward = op;
  return backward;
}

void check_pooling(Backend& backend, DType compute, Pool::Kind kind) {
  const std::vector<Size> sizes{
      {{0, 4, 4, 3}, 2, 2, 2},    {{1, 1, 1, 1}, 1, 1, 1},     {{1, 2, 2, 1}, 2, 2, 2},
      {{3, 7, 5, 3}, 2, 2, 2},    {{2, 11, 7, 37}, 3, 3, 3},   {{1, 4, 9, 131}, 4, 4, 4},
      {{3, 26, 26, 32}, 2, 2, 2}, {{2, 9, 8, 17}, 3, 3, 2, 1}, {{2, 6, 7, 8}, 3, 3, 1},
      {{1, 1, 2, 5}, 3, 3, 1, 2}, {{2, 10, 9, 4}, 2, 2, 3},    {{3, 14, 9, 40}, 14, 9, 1}};
  for (const Size& size : sizes) {
    for (const bool ties : {false, true}) {
      for (const bool add : {false, true}) {
        const std::string what =
            concat("pooling of ", size.input, ", window ", size.window_height, " x ",
                   size.window_width, ", stride ", size.stride, ", padding ", size.padding,
                   ties ? ", with ties" : "", add ? ", adding" : "");
        compare(backend, what, ties ? Placement::slice : Placement::whole, [&](Stage& stage) {
          stage_pooling(stage, compute, kind, size, add, ties ? steps(-3, 1, 3) : spread());
        });
      }
    }
  }
}

void check_max_pool(Backend& backend, DType compute) {
  check_pooling(backend, compute, Pool::Kind::max);
  compare(backend, "max pooling of a NaN", Placement::whole, [&](Stage& stage) {
    const Tensor input =
        stage.input("input", compute, {1, 2, 2, 1}, listed({1, std::nan(""), 3, 2}));
    stage.backend().run(
        Pool{.input = input, .output = stage.state("output", compute, {1, 1, 1, 1}, {}, spread())});
  });
}

void check_average_pool(Backend& backend, DType compute) {
  check_pooling(backend, compute, Pool::Kind::average);
}

void differentiate_pool(Backend& backend) {
  const Draw all_apart = [](RandomStream&, int64_t index) { return index * 37 % 83 / 8.0; };
  for (const Pool::Kind kind : {Pool::Kind::max, Pool::Kind::average}) {
    for (const Size& size : {Size{{2, 4, 5, 2}, 2, 2, 2}, Size{{2, 4, 5, 2}, 3, 3, 2, 1}}) {
      Stage stage(backend);
      const PoolBackward op = stage_pooling(stage, DType::fp32, kind, size, false, all_apart);
      require_slopes(
          stage, "pooling", {{"the input", op.forward.input, op.input_gradient.tensor}}, [&] {
            backend.run(op.forward);
            return weighted_sum(stage, op.forward.output, stage.read(op.output_gradient));
          });
    }
  }
}

}  // namespace

void add_pool_cases(Cases& cases) {
  add_in_both_precisions(cases, "max_pool", check_max_pool);
  add_in_both_precisions(cases, "average_pool", check_average_pool);
  cases.push_back({"pool_finite_differences", differentiate_pool});
}

}  // namespace ringtrain::conformance
