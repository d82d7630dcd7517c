ringtrain_add_gtest(tpu_tests SOURCES row_packing_test.cpp LIBRARIES ringtrain)
ringtrain_add_pytests(tpu)
