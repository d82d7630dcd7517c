#include <chrono>
#include <map>
#include <thread>

#include "library/array.h"
#include "library/checks.h"

namespace library_test {

void make_mistake(ringtrain::Communicator& world, const std::string& name) {
  using enum ringtrain::Reduction;
  const bool odd = world.rank() == 1;
  const Array ten(std::vector<float>(10));
  const Array twenty(std::vector<float>(20));
  std::vector<float> on_host(10);
  world.allreduce(ten.buffer(), sum, "a valid start");
  const std::map<std::string, std::function<void()>> mistakes{
      {"size", [&] { world.allreduce((odd ? ten : twenty).buffer(), sum, "weights"); }},
      {"name", [&] { world.allreduce(ten.buffer(), sum, odd ? "biases" : "weights"); }},
      {"reduction", [&] { world.allreduce(ten.buffer(), odd ? max : sum, "weights"); }},
      {"type",
       [&] {
         odd ? world.allgather(ten.buffer())
             : world.allgather(Array(std::vector<double>(10)).buffer());
       }},
      {"counts", [&] { world.alltoall(ten.buffer(), {5, odd ? 6 : 5}, "tokens"); }},
      {"missing",
       [&] {
         if (!odd) world.barrier("the epoch's end");
       }},
      {"host_pointer",
       [&] { world.allreduce(ringtrain::Buffer::on_gpu(on_host.data(), 10, own_stream())); }},
      {"late",
       [&] {
         if (odd) std::this_thread::sleep_for(std::chrono::seconds(4));
         world.allreduce(ten.buffer(), sum, "weights");
       }},
      {"many_small",
       [&] { world.grouped_allreduce({ten.buffer(), twenty.buffer()}, sum, "group"); }}};
  mistakes.at(name)();
}

}  // namespace library_test
