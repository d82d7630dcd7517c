cmake_minimum_required(VERSION 3.22)
project(allreduce LANGUAGES CXX)

find_package(ringtrain REQUIRED)
add_executable(allreduce main.cpp)
target_link_libraries(allreduce PRIVATE ringtrain::ringtrain)
