// cuBLAS multiplies many matrices at once only if they are of one size, so packed sequences are
// copied into padded panels, as many at a time as the workspace limit allows.
#include <algorithm>

#include "ringtrain/backends/cuda/attention/unfused.h"
#include "ringtrain/backends/cuda/attention/unfused_kernels.cuh"

namespace ringtrain::cuda::unfused {
namespace {

// Tensor cores want rows of a multiple of 16 bytes.
int64_t padded_length(const Sequences& sequences) { return round_up(sequences.longest, 8); }

int64_t group_of(const Attention& op) { return op.heads / op.key_heads(); }

/// The columns of a packed tensor that hold queries, keys, values or the gradient of one of them.
struct Packed {
  const Tensor& tensor;
  int64_t first_column;
  const Sequences& sequences;
  int64_t group = 1;
};

/// Attention for one range of panels.
template <class T>
class PanelAttention {
 public:
  PanelAttention(CudaBackend& backend, const Blas& blas, const Attention& op, int64_t first,
                 int64_t count)
      : backend_(backend),
        blas_(blas),
        op_(op),
        first_(first),
        count_(count),
        queries_(gather(as_queries(op.query_holder()))),
        keys_(gather(as_keys(op.key_value))),
        values_(gather(as_values(op.key_value))),
        scores_(dot_products(queries_, keys_)) {}

  void forward() {
    const Tensor weights = backend_.allocate(dtype(), scores_.shape());
    run(weigh<T>, warp_per_row(scores_), stream(), scores_.data<float>(), offsets_of(op_.queries),
        offsets_of(op_.keys), weighing(), elements_of<T>(weights));
    multiply_into(plain(weights), values_, as_outputs(op_.output));
  }

  void backward(const AttentionGradients& gradients) {
    const Tensor given = gather(as_outputs(gradients.output));
    const Tensor weight_gradients = dot_products(given, values_);
    const Tensor weights = backend_.allocate(dtype(), scores_.shape());
    const Tensor score_gradients = backend_.allocate(dtype(), scores_.shape());
    run(weigh_backward<T>, warp_per_row(scores_), stream(), scores_.data<float>(),
        weight_gradients.data<float>(), offsets_of(op_.queries), offsets_of(op_.keys), weighing(),
        elements_of<T>(weights), elements_of<T>(score_gradients));
    multiply_into(transposed(weights), given, as_values(gradients.key_value));
    multiply_into(transposed(score_gradients), queries_, as_keys(gradients.key_value));
    multiply_into(plain(score_gradients), keys_, as_queries(gradients.query_holder()));
  }

 private:
  static Threads warp_per_row(const Tensor& panels) {
    return warp_per(panels.rows() * panels.shape()[1]);
  }
  static const int32_t* offsets_of(const Sequences& sequences) {
    return sequences.offsets.data<int32_t>();
  }

  DType dtype() const { return op_.key_value.dtype(); }
  cudaStream_t stream() const { return backend_.compute_stream(); }

  Packed as_queries(const Tensor& tensor) const {
    return {tensor, op_.query_column(), op_.queries};
  }
  Packed as_outputs(const Tensor& tensor) const { return {tensor, 0, op_.queries}; }
  Packed as_keys(const Tensor& tensor) const { return {tensor, 0, op_.keys, group_of(op_)}; }
  Packed as_values(const Tensor& tensor) const {
    return {tensor, op_.value_column(), op_.keys, group_of(op_)};
  }

  Panels panels_of(const Sequences& sequences, int64_t group = 1) const {
    return {first_, count_, op_.heads, padded_length(sequences), group};
  }

  Weighing weighing() const {
    return {panels_of(op_.queries), padded_length(op_.keys),
            1 / std::sqrt(static_cast<float>(op_.head_size())), op_.causal, masks_of(op_.dropout)};
  }

  Tensor allocate_panels(const Packed& packed) const {
    return backend_.allocate(dtype(), {count_, padded_length(packed.sequences), op_.head_size()});
  }

  template <class Kernel>
  void move(Kernel kernel, const Packed& packed, const Tensor& panels) const {
    run(kernel, warp_per_row(panels), stream(), elements_of<T>(packed.tensor) + packed.first_column,
        packed.tensor.columns(), offsets_of(packed.sequences),
        panels_of(packed.sequences, packed.group), op_.head_size(), elements_of<T>(panels));
  }

  Tensor gather(const Packed& from) const {
    Tensor panels = allocate_panels(from);
    move(gather_panels<T>, from, panels);
    return panels;
  }

  /// Of every row of one panel with every row of the other; in fp32, as the softmax needs.
  Tensor dot_products(const Tensor& left, const Tensor& right) const {
    Tensor result = backend_.allocate(DType::fp32, {count_, left.shape()[1], right.shape()[1]});
    blas_.multiply_each(plain(left), transposed(right), result);
    return result;
  }

  void multiply_into(Factor left, const Tensor& right, const Packed& to) const {
    const Tensor panels = allocate_panels(to);
    blas_.multiply_each(left, plain(right), panels);
    move(scatter_panels<T>, to, panels);
  }

  CudaBackend& backend_;
  const Blas& blas_;
  const Attention& op_;
  int64_t first_;
  int64_t count_;
  Tensor queries_;
  Tensor keys_;
  Tensor values_;
  Tensor scores_;
};

/// Calls body(PanelAttention) for ranges that cover every panel.
template <class Body>
void in_panel_ranges(CudaBackend& backend, const Blas& blas, const Attention& op,
                     size_t workspace_limit, Body body) {
  const int64_t panels = op.queries.count() * op.heads;
  if (panels <= 0) return;
  // What the backward pass holds at once for one panel.
  const int64_t queries = padded_length(op.queries);
  const int64_t keys = padded_length(op.keys);
  const auto element = static_cast<int64_t>(size_of(op.key_value.dtype()));
  const int64_t bytes =
      2 * queries * keys * (4 + element) + 3 * (queries + keys) * op.head_size() * element;
  // A grid's depth, which some batched GEMMs are bound by, less what rounding to a group may add.
  const int64_t largest_batch = 65536 - group_of(op);
  const int64_t max_panels =
      std::clamp<int64_t>(static_cast<int64_t>(workspace_limit) / bytes, 1, largest_batch);
  // Ranges of equal size, which the allocator serves from the same blocks. None splits a group.
  const int64_t size = round_up(divide_up(panels, divide_up(panels, max_panels)), group_of(op));
  with_compute_type(op.key_value, [&]<class T>(T) {
    for (int64_t first = 0; first < panels; first += size) {
      body(PanelAttention<T>(backend, blas, op, first, std::min(size, panels - first)));
    }
  });
}

void zero_padding(const Tensor& packed, const Sequences& sequences, cudaStream_t stream) {
  with_compute_type(packed, [&]<class T>(T) {
    run(zero_padding_rows<T>, warp_per(packed.rows()), stream, elements_of<T>(packed),
        sequences.offsets.data<int32_t>(), sequences.count(), packed.rows(), packed.columns());
  });
}

}  // namespace

void forward(CudaBackend& backend, const Blas& blas, const Attention& op, size_t workspace_limit) {
  in_panel_ranges(backend, blas, op, workspace_limit, [](auto&& range) { range.forward(); });
  zero_padding(op.output, op.queries, backend.compute_stream());
}

void backward(CudaBackend& backend, const Blas& blas, const Attention& op,
              const AttentionGradients& gradients, size_t workspace_limit) {
  in_panel_ranges(backend, blas, op, workspace_limit,
                  [&](auto&& range) { range.backward(gradients); });
  if (op.query) zero_padding(gradients.query, op.queries, backend.compute_stream());
  zero_padding(gradients.key_value, op.keys, backend.compute_stream());
}

}  // namespace ringtrain::cuda::unfused
