tributary_tests(HOST formats_test.cpp lists_test.cpp round_trip_test.cpp table_test.cpp)
