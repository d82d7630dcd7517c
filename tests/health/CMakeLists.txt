ringtrain_add_gtest(health_tests SOURCES diagnosis_test.cpp pairing_test.cpp LIBRARIES ringtrain)
