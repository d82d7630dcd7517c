# The tests build the programs against an installed prefix. This target is for clang-tidy.
file(GLOB programs programs/*.cpp)
add_library(released_programs OBJECT EXCLUDE_FROM_ALL ${programs})
target_link_libraries(released_programs PRIVATE ringtrain MPI::MPI_CXX)

ringtrain_add_pytests(package)
