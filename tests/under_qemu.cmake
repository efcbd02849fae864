# The tests that .ci/run runs on Arm: see cmake/aarch64.cmake. Emulated vectors are some 50 times slower, so these are
# a selection.

# POLYROPE_TEST_*_KERNEL name the kernels that the CPU must use: see kernels/dispatch_test.cpp.
set(with_dot_products QEMU_CPU=cortex-a76 POLYROPE_TEST_INT8_KERNEL=sdot_int8
                      POLYROPE_TEST_STORED_INT8_KERNEL=sdot_stored_int8)
set(without_dot_products QEMU_CPU=cortex-a72 POLYROPE_TEST_INT8_KERNEL=neon_int8
                         POLYROPE_TEST_STORED_INT8_KERNEL=simd_f32)

# Runs the tests that match a pattern in ONLY, or all of them, but for those that match one in EXCEPT.
function(polyrope_test_on_arm name program cpu)
  cmake_parse_arguments(tests "" "" "ONLY;EXCEPT" ${ARGN})
  list(JOIN tests_ONLY : only)
  list(JOIN tests_EXCEPT : except)
  add_test(NAME Arm.${name} COMMAND ${program} --gtest_filter=${only}-${except})
  set_tests_properties(Arm.${name} PROPERTIES ENVIRONMENT "${${cpu}}" FAIL_REGULAR_EXPRESSION "Running 0 tests")
endfunction()

# An emulated program cannot start another.
polyrope_test_on_arm(Kernels test_kernels with_dot_products EXCEPT CacheOfType.* *InANewProcess)
polyrope_test_on_arm(Caches test_kernels with_dot_products
                     ONLY CacheOfType.MatchesTheOracleForChunks* CacheOfType.FollowsANaiveModel*/int8
                          CacheOfType.Rerotates*/int8)
polyrope_test_on_arm(WithoutDotProducts test_kernels without_dot_products
                     ONLY Dispatch.* EachKernel.* Int8Attention.Matches* Int8Attention.Neither* Linear.*
                          CacheOfType.MatchesTheOracleForChunks*/int8)
polyrope_test_on_arm(Core test_core with_dot_products)
