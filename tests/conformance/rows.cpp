#include "conformance/checks.h"

namespace ringtrain::conformance {
namespace {

void check_best_classes(Backend& backend, DType compute) {
  for (const auto& [rows, classes] :
       {std::pair<int64_t, int64_t>{0, 5}, {1, 1}, {7, 13}, {3, 1031}, {300, 10}, {2, 9005}}) {
    // So few values make ties, and the padding has the largest.
    const Draw logits = [count = classes](RandomStream& random, int64_t index) {
      return index % (count + 3) >= count ? 9 : -1.0 - static_cast<double>(random.below(200));
    };
    compare(backend, concat("best_classes of ", rows, " by ", classes), Placement::slice,
            [&, rows = rows, classes = classes](Stage& stage) {
              stage.backend().run(BestClasses{
                  stage.input("logits", compute, {rows, classes + 3}, logits), classes,
                  stage.state("output", DType::int32, {rows}, exactly, steps(-1, 0, 1))});
            });
  }
}

void check_gather_rows(Backend& backend, DType compute) {
  for (const Shape& shape :
       {Shape{0, 67}, Shape{1, 1}, Shape{13, 67}, Shape{331, 67}, Shape{9, 64}, Shape{3, 2056}}) {
    const int64_t rows = shape.rows();
    const int64_t width = shape.columns();
    const Placement placement = width % 8 == 0 ? Placement::whole : Placement::slice;
    for (const int64_t earlier : {0, 7}) {
      compare(backend, concat("gather_rows of ", shape, " after ", earlier), placement,
              [&](Stage& stage) {
                stage.backend().run(GatherRows{
                    earlier > 0 ? stage.input("first", compute, {earlier, width}) : Tensor(),
                    stage.input("second", compute, {5, width}),
                    stage.input("indices", DType::int32, {rows}, steps(0, 1, earlier + 5)),
                    stage.output("output", compute, {rows, width}, exactly)});
              });
    }
  }
}

}  // namespace

void add_row_cases(Cases& cases) {
  add_in_both_precisions(cases, "best_classes", check_best_classes);
  add_in_both_precisions(cases, "gather_rows", check_gather_rows);
}

}  // namespace ringtrain::conformance
