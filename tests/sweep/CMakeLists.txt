dren_tests(sweep dren::pages *.cpp)
target_compile_definitions(sweep_tests PRIVATE DREN_PROGRAM="$<TARGET_FILE:dren>"
                                               DREN_PREDICT="$<TARGET_FILE:example_predict>"
                                               DREN_TRANSFORMER="$<TARGET_FILE:example_transformer>"
                                               DREN_MPIRUN="$<TARGET_PROPERTY:dren,MPIRUN>")
add_dependencies(sweep_tests dren example_predict example_transformer)
