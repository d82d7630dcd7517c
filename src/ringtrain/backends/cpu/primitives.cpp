#include "ringtrain/backends/cpu/primitives.h"

#include <omp.h>

#include <algorithm>
#include <map>
#include <oneapi/dnnl/dnnl.hpp>

#include "ringtrain/backends/cpu/cpu_backend.h"
#include "ringtrain/core/error.h"

namespace ringtrain::cpu {
namespace {

using Layout = dnnl::memory::desc;
using Format = dnnl::memory::format_tag;

// oneDNN 3 dropped the operation descriptors, and the scale of a fused activation.
#if DNNL_VERSION_MAJOR >= 3
template <class Primitive, class... Hint>
auto describer(const dnnl::engine& engine, const dnnl::primitive_attr& attributes,
               const Hint&... hint) {
  return [=](const auto&... operands) {
    return typename Primitive::primitive_desc(engine, operands..., hint..., attributes);
  };
}

void append_relu(dnnl::post_ops& steps) {
  steps.append_eltwise(dnnl::algorithm::eltwise_relu, 0, 0);
}
#else
template <class Primitive, class... Hint>
auto describer(const dnnl::engine& engine, const dnnl::primitive_attr& attributes,
               const Hint&... hint) {
  return [=](const auto&... operands) {
    return typename Primitive::primitive_desc(typename Primitive::desc(operands...), attributes,
                                              engine, hint...);
  };
}

void append_relu(dnnl::post_ops& steps) {
  steps.append_eltwise(1, dnnl::algorithm::eltwise_relu, 0, 0);
}
#endif

dnnl::primitive_attr attributes_for(Activation activation = Activation::none, bool add = false) {
  dnnl::post_ops steps;
  if (add) steps.append_sum();
  if (activation == Activation::relu) append_relu(steps);
  dnnl::primitive_attr attributes;
  attributes.set_post_ops(steps);
  attributes.set_scratchpad_mode(dnnl::scratchpad_mode::user);
  return attributes;
}

dnnl::memory::data_type type_of(const Tensor& tensor) {
  using Type = dnnl::memory::data_type;
  return tensor.dtype() == DType::bf16 ? Type::bf16 : Type::f32;
}

Layout matrix_layout(const Tensor& tensor, bool transposed = false) {
  if (transposed) return {{tensor.columns(), tensor.rows()}, type_of(tensor), Format::ba};
  return {{tensor.rows(), tensor.columns()}, type_of(tensor), Format::ab};
}

// For images and filters alike: oneDNN lists the channels second, wherever they lie.
Layout image_layout(const Tensor& tensor, Format format = Format::acdb) {
  const Shape& shape = tensor.shape();
  return {{shape[0], shape[3], shape[1], shape[2]}, type_of(tensor), format};
}

// oneDNN takes its thread count from the calling thread's OpenMP setting, which is the user's.
class ThreadCount {
 public:
  explicit ThreadCount(int threads) { omp_set_num_threads(threads); }
  ThreadCount(const ThreadCount&) = delete;
  ThreadCount& operator=(const ThreadCount&) = delete;
  ~ThreadCount() { omp_set_num_threads(before_); }

 private:
  int before_ = omp_get_max_threads();
};

enum class Kind : uint8_t { gemm, convolution, input_gradient, weight_gradient, reorder };

// Everything that a primitive's code depends on.
using Key = std::array<int64_t, 16>;

template <class... Fields>
Key key_of(const Fields&... fields) {
  return {static_cast<int64_t>(fields)...};
}

Key convolution_key(Kind kind, const Convolution& op, Kind purpose = {}) {
  const Shape& input = op.input.shape();
  const Shape& filter = op.weight.shape();
  return key_of(kind, purpose, op.input.dtype(), input[0], input[1], input[2], input[3], filter[0],
                filter[1], filter[2], op.stride, op.padding, op.activation, bool{op.bias});
}

// A compiled primitive with a memory object for each argument; a call only sets their addresses.
struct Plan {
  dnnl::primitive primitive;
  dnnl::primitive_desc_base description;
  std::unordered_map<int, dnnl::memory> arguments;
  uint64_t last_use = 0;
};

template <class Primitive>
Plan plan_of(const typename Primitive::primitive_desc& description) {
  return {Primitive(description), description};
}

struct Argument {
  int role;
  const Tensor& tensor;  ///< May be absent
};

}  // namespace

class Primitives::Library {
 public:
  explicit Library(const Resources& resources) : resources_(resources) {}

  VectorLevel vectors() const { return resources_.vectors; }

  void multiply(const Gemm& gemm) {
    const Tensor& result = gemm.result.tensor;
    const Key key = key_of(Kind::gemm, gemm.left.dtype(), result.dtype(), result.rows(),
                           result.columns(), gemm.left.elements(), gemm.transpose_left,
                           gemm.transpose_right, bool{gemm.bias}, gemm.activation, gemm.result.add);
    Plan& plan = find(key, [&] {
      const auto describe =
          describer<dnnl::matmul>(engine_, attributes_for(gemm.activation, gemm.result.add));
      return plan_of<dnnl::matmul>(
          describe(matrix_layout(gemm.left, gemm.transpose_left),
                   matrix_layout(gemm.right, gemm.transpose_right),
                   gemm.bias ? matrix_layout(gemm.bias.reshaped({1, result.columns()})) : Layout(),
                   matrix_layout(result)));
    });
    execute(plan, {{DNNL_ARG_SRC, gemm.left},
                   {DNNL_ARG_WEIGHTS, gemm.right},
                   {DNNL_ARG_BIAS, gemm.bias},
                   {DNNL_ARG_DST, result}});
  }

  void convolve(const Convolution& op) {
    Plan& plan = find(convolution_key(Kind::convolution, op), [&] {
      return plan_of<dnnl::convolution_forward>(describe_forward(op, op.output));
    });
    execute(plan, {{DNNL_ARG_SRC, op.input},
                   {DNNL_ARG_WEIGHTS, packed_weight(op, Kind::convolution, plan)},
                   {DNNL_ARG_BIAS, op.bias},
                   {DNNL_ARG_DST, op.output}});
  }

  void convolve_backward_to_input(const Convolution& op, const Tensor& gradient,
                                  const Tensor& result) {
    Plan& plan = find(convolution_key(Kind::input_gradient, op), [&] {
      return plan_backward<dnnl::convolution_backward_data>(op, op.weight, gradient);
    });
    execute(plan, {{DNNL_ARG_DIFF_DST, gradient},
                   {DNNL_ARG_WEIGHTS, packed_weight(op, Kind::input_gradient, plan)},
                   {DNNL_ARG_DIFF_SRC, result}});
  }

  void convolve_backward_to_weight(const Convolution& op, const Tensor& gradient,
                                   const Tensor& result) {
    Plan& plan = find(convolution_key(Kind::weight_gradient, op), [&] {
      return plan_backward<dnnl::convolution_backward_weights>(op, result, gradient);
    });
    const Layout layout = plan.description.diff_weights_desc(0);
    const Tensor packed = allocate(layout);
    execute(
        plan,
        {{DNNL_ARG_SRC, op.input}, {DNNL_ARG_DIFF_DST, gradient}, {DNNL_ARG_DIFF_WEIGHTS, packed}});
    reorder(convolution_key(Kind::reorder, op, Kind::weight_gradient), layout, packed,
            image_layout(result), result);
  }

 private:
  // Enough for every GEMM of a transformer at about forty row counts.
  static constexpr size_t max_plans = 1024;

  // The reference stays good through the next call, which evicts only the longest unused.
  template <class Make>
  Plan& find(const Key& key, const Make& make) {
    auto found = plans_.find(key);
    if (found == plans_.end()) {
      if (plans_.size() == max_plans) {
        plans_.erase(std::ranges::min_element(plans_, {},
                                              [](auto& entry) { return entry.second.last_use; }));
      }
      const ThreadCount count(resources_.threads);
      try {
        found = plans_.emplace(key, make()).first;
      } catch (const dnnl::error& error) {
        fail("oneDNN ", version(), ' ', error.what(), ". If the precision is bf16, try ",
             "RINGTRAIN_CPU_NATIVE_BF16=off.");
      }
    }
    found->second.last_use = ++uses_;
    return found->second;
  }

  void execute(Plan& plan, std::initializer_list<Argument> arguments) {
    const auto bind = [&](int role, const Tensor& tensor) {
      if (tensor.raw() == nullptr) return;
      dnnl::memory& memory = plan.arguments[role];
      if (!memory) {
        memory = {plan.description.query_md(dnnl::query::exec_arg_md, role), engine_, nullptr};
      }
      memory.set_data_handle(tensor.raw());
    };
    const ThreadCount count(resources_.threads);
    const FlushDenormals flush;
    const Tensor scratchpad = allocate(plan.description.scratchpad_desc());
    bind(DNNL_ARG_SCRATCHPAD, scratchpad);
    for (const auto& [role, tensor] : arguments) bind(role, tensor);
    plan.primitive.execute(stream_, plan.arguments);
    stream_.wait();
  }

  Tensor allocate(const Layout& layout) const {
    return resources_.memory.allocate(DType::uint8, {static_cast<int64_t>(layout.get_size())});
  }

  void reorder(const Key& key, const Layout& from_layout, const Tensor& from,
               const Layout& to_layout, const Tensor& to) {
    Plan& plan = find(key, [&] {
      return plan_of<dnnl::reorder>({engine_, from_layout, engine_, to_layout, attributes_for()});
    });
    execute(plan, {{DNNL_ARG_FROM, from}, {DNNL_ARG_TO, to}});
  }

  // The fast convolutions want filters in blocks of their own choosing.
  Tensor packed_weight(const Convolution& op, Kind purpose, const Plan& plan) {
    const Layout layout = plan.description.weights_desc(0);
    Tensor packed = allocate(layout);
    reorder(convolution_key(Kind::reorder, op, purpose), image_layout(op.weight), op.weight, layout,
            packed);
    return packed;
  }

  dnnl::convolution_forward::primitive_desc describe_forward(const Convolution& op,
                                                             const Tensor& output) const {
    const dnnl::memory::dims strides{op.stride, op.stride};
    const dnnl::memory::dims padding{op.padding, op.padding};
    return describer<dnnl::convolution_forward>(engine_, attributes_for(op.activation))(
        dnnl::prop_kind::forward_training, dnnl::algorithm::convolution_direct,
        image_layout(op.input), image_layout(op.weight, Format::any),
        op.bias ? Layout({op.bias.elements()}, type_of(op.bias), Format::a) : Layout(),
        image_layout(output), strides, padding, padding);
  }

  template <class Primitive>
  Plan plan_backward(const Convolution& op, const Tensor& weight, const Tensor& gradient) const {
    const dnnl::memory::dims strides{op.stride, op.stride};
    const dnnl::memory::dims padding{op.padding, op.padding};
    return plan_of<Primitive>(
        describer<Primitive>(engine_, attributes_for(), describe_forward(op, gradient))(
            dnnl::algorithm::convolution_direct, image_layout(op.input),
            image_layout(weight, Format::any), image_layout(gradient), strides, padding, padding));
  }

  Resources resources_;
  dnnl::engine engine_{dnnl::engine::kind::cpu, 0};
  dnnl::stream stream_{engine_};
  std::map<Key, Plan> plans_;
  uint64_t uses_ = 0;
};

Primitives::Primitives(const Resources& resources)
    : library_(std::make_unique<Library>(resources)) {}

Primitives::~Primitives() = default;

std::string Primitives::version() {
  const dnnl::version_t& loaded = *dnnl::version();
  return concat(loaded.major, '.', loaded.minor, '.', loaded.patch);
}

Bf16Support Primitives::bf16_support() const {
  if (library_->vectors() != VectorLevel::avx512) return Bf16Support::none;
  // An instruction set's number has the bits of every set that it includes.
  const auto has = [](dnnl::cpu_isa wanted) {
    const auto bits = static_cast<unsigned>(wanted);
    return (static_cast<unsigned>(dnnl::get_effective_cpu_isa()) & bits) == bits;
  };
  if (has(dnnl::cpu_isa::avx512_core_bf16)) return Bf16Support::native;
  return has(dnnl::cpu_isa::avx512_core) ? Bf16Support::emulated : Bf16Support::none;
}

void Primitives::multiply(const Gemm& gemm) { library_->multiply(gemm); }

void Primitives::convolve(const Convolution& op) { library_->convolve(op); }

void Primitives::convolve_backward_to_input(const Convolution& op, const Tensor& gradient,
                                            const Tensor& result) {
  library_->convolve_backward_to_input(op, gradient, result);
}

void Primitives::convolve_backward_to_weight(const Convolution& op, const Tensor& gradient,
                                             const Tensor& result) {
  library_->convolve_backward_to_weight(op, gradient, result);
}

}  // namespace ringtrain::cpu

ringtrain::LinkedLibrary ringtrain::linked_onednn() {
  return {concat("oneDNN ", DNNL_VERSION_MAJOR, '.', DNNL_VERSION_MINOR, '.', DNNL_VERSION_PATCH),
          "oneDNN " + cpu::Primitives::version(), reinterpret_cast<const void*>(dnnl_version)};
}
