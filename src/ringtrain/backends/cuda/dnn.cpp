#include "ringtrain/backends/cuda/dnn.h"

#include <algorithm>
#include <array>

#include "ringtrain/backends/cuda/blocking_call.h"
#include "ringtrain/backends/cuda/dnn_descriptors.h"
#include "ringtrain/core/error.h"

namespace ringtrain::cuda {
namespace {

constexpr float one = 1;
constexpr float zero = 0;

// cuDNN's three passes have calls of one form: two operands, the convolution, and a result. Each
// fallback is the algorithm that is documented as deterministic and takes NHWC at any size. From
// `first_transform` on, the deterministic ones use FFT or Winograd, which lose too many digits.

struct Forward {
  using Candidate = cudnnConvolutionFwdAlgoPerf_t;
  static constexpr int64_t id = 0;
  static constexpr const char* name = "cudnnConvolutionForward";
  static constexpr auto describe_first = describe_images;
  static constexpr auto describe_second = describe_filter;
  static constexpr auto describe_result = describe_images;
  static constexpr auto rank = cudnnGetConvolutionForwardAlgorithm_v7;
  static constexpr auto workspace_size = cudnnGetConvolutionForwardWorkspaceSize;
  static constexpr auto run = cudnnConvolutionForward;
  static constexpr auto fallback = CUDNN_CONVOLUTION_FWD_ALGO_IMPLICIT_GEMM;
  static constexpr auto first_transform = CUDNN_CONVOLUTION_FWD_ALGO_FFT;
};

struct BackwardData {
  using Candidate = cudnnConvolutionBwdDataAlgoPerf_t;
  static constexpr int64_t id = 1;
  static constexpr const char* name = "cudnnConvolutionBackwardData";
  static constexpr auto describe_first = describe_filter;
  static constexpr auto describe_second = describe_images;
  static constexpr auto describe_result = describe_images;
  static constexpr auto rank = cudnnGetConvolutionBackwardDataAlgorithm_v7;
  static constexpr auto workspace_size = cudnnGetConvolutionBackwardDataWorkspaceSize;
  static constexpr auto run = cudnnConvolutionBackwardData;
  static constexpr auto fallback = CUDNN_CONVOLUTION_BWD_DATA_ALGO_1;
  static constexpr auto first_transform = CUDNN_CONVOLUTION_BWD_DATA_ALGO_FFT;
};

struct BackwardFilter {
  using Candidate = cudnnConvolutionBwdFilterAlgoPerf_t;
  static constexpr int64_t id = 2;
  static constexpr const char* name = "cudnnConvolutionBackwardFilter";
  static constexpr auto describe_first = describe_images;
  static constexpr auto describe_second = describe_images;
  static constexpr auto describe_result = describe_filter;
  static constexpr auto rank = cudnnGetConvolutionBackwardFilterAlgorithm_v7;
  static constexpr auto workspace_size = cudnnGetConvolutionBackwardFilterWorkspaceSize;
  static constexpr auto run = cudnnConvolutionBackwardFilter;
  static constexpr auto fallback = CUDNN_CONVOLUTION_BWD_FILTER_ALGO_1;
  static constexpr auto first_transform = CUDNN_CONVOLUTION_BWD_FILTER_ALGO_FFT;
};

// cuDNN chooses kernels that load 16 bytes at a time without seeing the pointers.
bool is_usable(const Tensor& tensor, DType dtype) {
  return tensor.dtype() == dtype && reinterpret_cast<uintptr_t>(tensor.raw()) % 16 == 0;
}

// Fails on any other error than NOT_SUPPORTED, of which cuDNN 9 has several kinds.
bool is_supported(cudnnStatus_t status, const char* call) {
  if (CUDNN_STATUS_CATEGORY(status) == CUDNN_STATUS_NOT_SUPPORTED) return false;
  check(status, call);
  return true;
}

}  // namespace

/// One pass at given sizes and in one type.
template <class Pass>
class Dnn::Problem {
 public:
  Problem(cudnnHandle_t handle, const Convolution& op, DType dtype,
          const std::array<Shape, 3>& shapes)
      : handle_(handle),
        first_(Pass::describe_first(shapes[0], dtype)),
        second_(Pass::describe_second(shapes[1], dtype)),
        result_(Pass::describe_result(shapes[2], dtype)),
        convolution_(describe(op)) {}

  /// Takes cuDNN's ranking, and times nothing: every rank and every run must choose alike.
  std::optional<Plan> plan(cudnnMathType_t math, size_t workspace_limit,
                           std::span<const Plan> refused) {
    const auto untried_plan_for = [&](Algorithm algorithm, cudnnMathType_t its_math) {
      const auto found = plan_for(algorithm, its_math);
      return found && std::ranges::count(refused, *found) == 0 ? found : std::nullopt;
    };
    set_math(math);
    std::array<typename Pass::Candidate, 16> candidates{};
    int count = 0;
    if (Pass::rank(handle_, first_.get(), second_.get(), convolution_.get(), result_.get(),
                   static_cast<int>(candidates.size()), &count,
                   candidates.data()) != CUDNN_STATUS_SUCCESS) {
      count = 0;
    }
    for (const auto& candidate : std::span(candidates.data(), static_cast<size_t>(count))) {
      if (candidate.status != CUDNN_STATUS_SUCCESS ||
          candidate.determinism != CUDNN_DETERMINISTIC || candidate.algo >= Pass::first_transform ||
          candidate.mathType == CUDNN_TENSOR_OP_MATH_ALLOW_CONVERSION) {
        continue;
      }
      // The ranking may name the default math even so, and that permits TF32.
      const auto found =
          untried_plan_for(candidate.algo, math == CUDNN_FMA_MATH ? math : candidate.mathType);
      if (found && found->workspace_bytes <= workspace_limit) return found;
    }
    return untried_plan_for(Pass::fallback, math);
  }

  /// False if cuDNN refuses the plan, as it may although its queries accepted it.
  bool run(const Plan& plan, const Tensor& first, const Tensor& second, const Tensor& workspace,
           const Destination& to) {
    set_math(plan.math);
    const BlockingCall blocking;
    const cudnnStatus_t status =
        Pass::run(handle_, &one, first_.get(), first.raw(), second_.get(), second.raw(),
                  convolution_.get(), static_cast<Algorithm>(plan.algorithm), workspace.raw(),
                  workspace.bytes(), to.add ? &one : &zero, result_.get(), to.tensor.raw());
    return is_supported(status, Pass::name);
  }

 private:
  using Algorithm = decltype(Pass::Candidate::algo);

  void set_math(cudnnMathType_t math) {
    check(cudnnSetConvolutionMathType(convolution_.get(), math), "cudnnSetConvolutionMathType");
  }

  std::optional<Plan> plan_for(Algorithm algorithm, cudnnMathType_t math) {
    set_math(math);
    size_t bytes = 0;
    const cudnnStatus_t status = Pass::workspace_size(
        handle_, first_.get(), second_.get(), convolution_.get(), result_.get(), algorithm, &bytes);
    if (!is_supported(status, Pass::name)) return std::nullopt;
    return Plan{algorithm, math, bytes};
  }

  cudnnHandle_t handle_;
  decltype(Pass::describe_first({}, {})) first_;
  decltype(Pass::describe_second({}, {})) second_;
  decltype(Pass::describe_result({}, {})) result_;
  ConvolutionDescriptor convolution_;
};

Dnn::Dnn(Backend& backend, cudaStream_t stream, size_t workspace_limit, bool allow_tf32)
    : backend_(backend), workspace_limit_(workspace_limit), allow_tf32_(allow_tf32) {
  cudnnHandle_t handle = nullptr;
  check(cudnnCreate(&handle), "cudnnCreate");
  handle_.reset(handle);
  check(cudnnSetStream(handle, stream), "cudnnSetStream");
}

Tensor Dnn::readable(const Tensor& tensor, DType dtype) {
  if (is_usable(tensor, dtype)) return tensor;
  Tensor copy = backend_.allocate(dtype, tensor.shape());
  backend_.convert(tensor, 1, {copy});
  return copy;
}

template <class Write>
bool Dnn::write_as(DType dtype, const Destination& to, Write write) {
  if (is_usable(to.tensor, dtype)) return write(to);
  const Tensor stand_in = backend_.allocate(dtype, to.tensor.shape());
  if (!write(Destination{stand_in})) return false;
  backend_.convert(stand_in, 1, to);
  return true;
}

template <class Pass>
bool Dnn::run_in(DType dtype, const Convolution& op, const Tensor& first, const Tensor& second,
                 const Destination& to) {
  // TF32 holds every bf16 number exactly, so it costs operands that were bf16 nothing.
  const bool exact_fp32 = first.dtype() == DType::fp32 && !allow_tf32_;
  const cudnnMathType_t fp32_math = exact_fp32 ? CUDNN_FMA_MATH : CUDNN_DEFAULT_MATH;
  const cudnnMathType_t math = dtype == DType::bf16 ? CUDNN_TENSOR_OP_MATH : fp32_math;

  const std::array shapes{first.shape(), second.shape(), to.tensor.shape()};
  std::vector<int64_t> key{Pass::id, static_cast<int64_t>(dtype), math, op.stride, op.padding};
  for (const Shape& shape : shapes)
    key.insert(key.end(), shape.sizes().begin(), shape.sizes().end());

  Problem<Pass> problem(handle_.get(), op, dtype, shapes);
  auto known = choices_.find(key);
  if (known == choices_.end())
    known = choices_.emplace(key, Choice{problem.plan(math, workspace_limit_, {})}).first;
  Choice& choice = known->second;

  while (choice.plan) {
    const Plan plan = *choice.plan;
    const Tensor workspace =
        backend_.allocate(DType::uint8, {static_cast<int64_t>(plan.workspace_bytes)});
    const bool ran = write_as(dtype, to, [&](const Destination& result) {
      return problem.run(plan, readable(first, dtype), readable(second, dtype), workspace, result);
    });
    if (ran) return true;
    choice.refused.push_back(plan);
    choice.plan = problem.plan(math, workspace_limit_, choice.refused);
  }
  return false;
}

// These calls cannot mix types, so a pass runs in its result's: the weight's gradient is never
// rounded to bf16.
template <class Pass>
void Dnn::run(const Convolution& op, const Tensor& first, const Tensor& second,
              const Destination& to) {
  if (to.tensor.dtype() == DType::bf16 && run_in<Pass>(DType::bf16, op, first, second, to)) return;
  if (run_in<Pass>(DType::fp32, op, first, second, to)) return;
  fail(Pass::name, " has no deterministic algorithm for images ", op.input.shape(), " and filters ",
       op.weight.shape(), ". Lower batch_size, or try a later cuDNN.");
}

void Dnn::convolve(const Convolution& op) { run<Forward>(op, op.input, op.weight, {op.output}); }

void Dnn::input_gradient(const Convolution& op, const Tensor& output_gradient,
                         const Destination& to) {
  run<BackwardData>(op, op.weight, output_gradient, to);
}

void Dnn::weight_gradient(const Convolution& op, const Tensor& output_gradient,
                          const Destination& to) {
  run<BackwardFilter>(op, op.input, output_gradient, to);
}

}  // namespace ringtrain::cuda
