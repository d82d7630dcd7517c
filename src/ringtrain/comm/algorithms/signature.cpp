#include "ringtrain/comm/algorithms/signature.h"

namespace ringtrain {
namespace {

static_assert(std::has_unique_object_representations_v<Signature>, "no stray bytes may be sent");

std::string describe_operation(const Signature::Terms& terms) {
  const std::string values = counted(terms.elements, concat(name_of(terms.dtype), " value"));
  const std::string manner =
      concat(terms.reduction == Reduction::sum ? "" : concat(name_of(terms.reduction), ", "),
             name_of(terms.algorithm));
  switch (terms.operation) {
    case Operation::allreduce:
      return concat("allreduce (", manner, ") of ", values);
    case Operation::reduce_scatter:
      return concat("reduce-scatter (", manner, ") of ", values);
    case Operation::allocate:
      return concat("allocation of ", values);
    case Operation::broadcast:
      return concat("broadcast of ", values, " from rank ", terms.root);
    case Operation::alltoall:
      return concat("alltoall of ", name_of(terms.dtype), " values");
    case Operation::comparison:
      return "";
    case Operation::barrier:
      return "barrier";
    case Operation::allgather_lengths:
      return "allgather";
    case Operation::allgather:
      return concat("allgather of ",
                    terms.dtype == DType::uint8 ? counted(terms.elements, "byte") : values);
    case Operation::together:
      return "check for errors";
    case Operation::finish:
      break;
  }
  return "shutdown";
}

}  // namespace

std::string Signature::describe() const {
  if (terms.operation == Operation::comparison) return label.data();
  return concat(
      label.data(), ": ", describe_operation(terms),
      terms.place < 0 ? "" : concat(" at byte ", grouped(terms.place), " of shared memory"));
}

uint64_t digest_of(std::string_view label, std::span<const int64_t> offsets) {
  uint64_t hash = std::hash<std::string_view>()(label);
  for (const int64_t offset : offsets) hash = (hash ^ offset) * 0x9E3779B97F4A7C15 + 1;
  return hash;
}

void fail_on_mismatch(const Placement& placement, const Signature& ours, int peer,
                      const Signature& theirs) {
  fail("the ranks disagree about collective number ", ours.terms.sequence + 1, ".\n",
       placement.describe(peer), " is at ", theirs.describe(), ".\n",
       placement.describe(placement.rank), " is at ", ours.describe(), ".\n",
       theirs.describe() == ours.describe() ? "Their blocks differ. " : "",
       "Every rank must make the same calls in the same order, with the same names and sizes.");
}

}  // namespace ringtrain
