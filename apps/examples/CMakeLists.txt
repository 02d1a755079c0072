# dren_example(NAME LIBRARY) makes build/examples/NAME. tests/examples runs them.
function(dren_example name library)
  add_executable(example_${name} ${name}.cpp)
  target_link_libraries(example_${name} PRIVATE ${library})
  set_target_properties(example_${name} PROPERTIES OUTPUT_NAME ${name}
                                                   RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/examples)
endfunction()

dren_example(autograd dren::engine)
dren_example(new_operation dren::engine)
dren_example(convnet dren::nn)
dren_example(new_divergence dren::nn)
dren_example(predict dren::dren)
dren_example(transformer dren::dren)
