target_sources(ringtrain PRIVATE
  collective_benchmark.cpp collective_table.cpp known_collective.cpp known_sum.cpp
  links_benchmark.cpp links_page.cpp links_result.cpp scaling_baseline.cpp scaling_benchmark.cpp
  scaling_page.cpp scaling_plan.cpp scaling_result.cpp step_benchmark.cpp step_timing.cpp)
