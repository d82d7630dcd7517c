// Every name that docs/library.md gives for <ringtrain/collectives.h>. Runs on three ranks.
#include <ringtrain/collectives.h>

#include <algorithm>
#include <array>
#include <iostream>
#include <span>
#include <utility>

#include "expect.h"

using namespace ringtrain;

namespace {

void check_places(const Communicator& world) {
  expect(world.size() == 3 && world.local_size() == 3 && world.nodes() == 1);
  expect(world.rank() >= 0 && world.rank() < 3 && world.local_rank() == world.rank());
  const std::vector<std::string>& hosts = world.hosts();
  expect(hosts.size() == 3 && !hosts[0].empty() && hosts[0] == hosts[2]);
}

template <class Element>
void check_reductions(Communicator& world) {
  const auto own = static_cast<Element>(static_cast<float>(2 * world.rank() + 1));  // 1, 3 or 5
  for (const auto& [reduction, wanted] : {std::pair{Reduction::sum, 9},
                                          {Reduction::average, 3},
                                          {Reduction::min, 1},
                                          {Reduction::max, 5},
                                          {Reduction::product, 15}}) {
    std::vector<Element> values(4, own);
    world.allreduce(values, reduction, "a vector");
    expect(is_near(static_cast<float>(values[3]), wanted));
  }
}

void check_forms_of_values(Communicator& world) {
  std::array<double, 2> array{1, 2};
  world.allreduce(array, Reduction::sum);
  world.allreduce(std::span(array).first(1), Reduction::sum, std::string("a span"));
  world.allreduce({array.data() + 1, 1}, Reduction::sum, "a pointer and a count");
  expect(array == std::array<double, 2>{9, 18});

  const Buffer buffer = array;
  world.allreduce(buffer);
  world.allreduce(Buffer(array.data(), 2), "a name without a reduction");
  expect(array == std::array<double, 2>{81, 162});

  std::vector<int32_t> negative{world.rank() == 0 ? -5 : 0};
  world.allreduce(negative, Reduction::average);
  expect(negative[0] == -1);  // Rounded towards zero
}

void check_groups_and_pending(Communicator& world) {
  std::vector<float> a{1, 2};
  std::array<float, 1> b{3};
  std::vector<int64_t> c{4};
  world.grouped_allreduce({a, b, c}, Reduction::sum, "a group");
  expect(a[1] == 6 && b[0] == 9 && c[0] == 12);

  const std::vector<Buffer> group{a, {c.data(), 1}};
  Pending polled = world.grouped_allreduce_async(group, Reduction::sum);
  while (!polled.done()) world.keep_alive();
  expect(a[1] == 18 && c[0] == 36);

  std::vector<Pending> started;
  started.push_back(world.allreduce_async(a, Reduction::sum, "a"));
  started.push_back(world.allreduce_async(b, Reduction::sum));
  for (Pending& pending : started) pending.wait();
  expect(a[1] == 54 && b[0] == 27);

  {
    const Pending dropped = world.allreduce_async(b, Reduction::sum, "dropped");
  }
  expect(b[0] == 81);
}

void check_reducescatter_and_broadcast(Communicator& world) {
  std::vector<int32_t> values{0, 1, 2, 3, 4, 5};
  const auto part = world.reducescatter(values, Reduction::sum, "parts");
  expect(part.offset == 2 * world.rank() && part.count == 2);
  expect(values[part.offset + 1] == 3 * (part.offset + 1));

  std::vector<uint8_t> bytes{static_cast<uint8_t>(world.rank())};
  world.broadcast(bytes, 2, "bytes");
  world.broadcast(bytes, 0);
  expect(bytes[0] == 2);
}

void check_allgather(Communicator& world) {
  const std::vector<float> own(world.rank(), static_cast<float>(world.rank()));
  const Blocks blocks = world.allgather(own, "uneven blocks");
  expect(std::ranges::equal(blocks.all<float>(), std::array{1, 2, 2}));
  expect(std::ranges::equal(blocks.from<float>(2), std::array{2, 2}));
  expect(blocks.offsets == std::vector<int64_t>{0, 0, 1, 3});

  const std::vector<std::string> texts = world.allgather(std::to_string(world.rank()), "texts");
  expect(texts == std::vector<std::string>{"0", "1", "2"});
  expect(world.allgather("a literal").at(1) == "a literal");
}

void check_alltoall(Communicator& world) {
  const int64_t rank = world.rank();
  const std::vector<int64_t> values{10 * rank, 10 * rank + 1, 10 * rank + 2};
  const Blocks even = world.alltoall(values);
  expect(std::ranges::equal(even.all<int64_t>(), std::array{rank, 10 + rank, 20 + rank}));

  const Blocks uneven = world.alltoall(values, {0, 1, 2}, "uneven shares");
  expect(std::ssize(uneven.from<int64_t>(1)) == rank);
  expect(rank == 0 || uneven.from<int64_t>(1)[0] == 9 + rank);
}

void check_split(Communicator& world) {
  const std::unique_ptr<Communicator> pair = world.split(world.rank() == 1 ? -1 : 7);
  expect((pair == nullptr) == (world.rank() == 1));
  if (!pair) return;
  std::array ranks{world.rank()};
  pair->allreduce(ranks, Reduction::sum);
  expect(pair->size() == 2 && pair->rank() == world.rank() / 2 && ranks[0] == 2);
}

// The test hides every GPU, so these calls must fail. tests/library runs them on an emulated GPU.
void check_gpu_buffers(Communicator& world) {
  struct StreamObject {};
  StreamObject stream;
  std::array<float, 2> values{};
  const float* constant = values.data();
  expect(throws<Error>(
      [&] { world.allreduce(Buffer::on_gpu(values.data(), 2, &stream), Reduction::sum); }));
  expect(throws<Error>([&] { world.allgather(ConstBuffer::on_gpu(constant, 2)); }));
}

void check_misuse(Communicator& world) {
  std::vector<uint8_t> bytes(4);
  expect(throws<Error>([&] { world.allreduce(bytes, Reduction::sum); }));
  expect(throws<std::runtime_error>([&] { world.broadcast(bytes, 3); }));
}

}  // namespace

int main() {
  return run([](Communicator& world) {
    static_assert(usual_stall_timeout == 600);
    world.set_stall_timeout(120);
    check_places(world);
    check_reductions<float>(world);
    check_reductions<double>(world);
    check_reductions<BFloat16>(world);
    check_reductions<int32_t>(world);
    check_reductions<int64_t>(world);
    check_forms_of_values(world);
    check_groups_and_pending(world);
    check_reducescatter_and_broadcast(world);
    check_allgather(world);
    check_alltoall(world);
    check_split(world);
    check_gpu_buffers(world);
    world.barrier();
    check_misuse(world);
    world.barrier("the end");
    if (world.rank() == 0) std::cout << "passed\n";
  });
}
