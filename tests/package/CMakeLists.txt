# The tests build the examples against the installed package. This target is for clang-tidy.
file(GLOB examples "${PROJECT_SOURCE_DIR}/examples/*/*.cpp")
add_library(examples OBJECT EXCLUDE_FROM_ALL ${examples})
target_link_libraries(examples PRIVATE ringtrain)

ringtrain_add_pytests(package)
set_tests_properties(package.test_packages PROPERTIES COST 1000)  # It runs beside the cluster's.
