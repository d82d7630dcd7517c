cmake_minimum_required(VERSION 3.22)
project(training_loop LANGUAGES CXX)

find_package(ringtrain REQUIRED)
add_executable(training_loop main.cpp)
target_link_libraries(training_loop PRIVATE ringtrain::ringtrain)
