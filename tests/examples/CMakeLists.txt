foreach(name autograd new_operation convnet new_divergence)
  add_test(NAME example_${name} COMMAND example_${name})
endforeach()
set_tests_properties(example_autograd PROPERTIES PASS_REGULAR_EXPRESSION "y = 2 x \\+ 1\n")
# The examples `predict` and `transformer` need images, so tests/sweep/program_test.cpp runs them.
