# The tests of polyrope::core.

polyrope_test(base)
polyrope_test(runtime)
polyrope_test(rotary)
polyrope_test(coordinates)
polyrope_test(conventions nlohmann_json::nlohmann_json)

# All that runs on the kernels is tested again as on other machines: see support/other_machines.h.
function(polyrope_rerun folder name)
  add_test(NAME ${folder}_${name} COMMAND test_${folder})
  set_tests_properties(${folder}_${name} PROPERTIES ENVIRONMENT "${ARGN}" LABELS rerun)
endfunction()

# A cap on instructions that this CPU lacks would only repeat the plain run.
file(STRINGS /proc/cpuinfo cpu_flags REGEX "^flags" LIMIT_COUNT 1)
foreach(folder kernels attention cache linear)
  polyrope_test(${folder} hwy::hwy OpenMP::OpenMP_CXX)
  target_compile_definitions(test_${folder} PRIVATE EIGEN_DONT_PARALLELIZE)
  polyrope_rerun(${folder} on_emulated_bf16 POLYROPE_TEST_EMULATED_BF16=1)
  polyrope_rerun(${folder} on_onednn POLYROPE_TEST_ONEDNN=1)
  polyrope_rerun(${folder} without_vectors ONEDNN_MAX_CPU_ISA=SSE41 POLYROPE_TEST_VECTORS=none)
  if(cpu_flags MATCHES avx512_bf16)
    polyrope_rerun(${folder} without_bf16 ONEDNN_MAX_CPU_ISA=AVX512_CORE_VNNI)
  endif()
  if(cpu_flags MATCHES avx512_vnni)
    polyrope_rerun(${folder} without_vnni ONEDNN_MAX_CPU_ISA=AVX512_CORE)
  endif()
  if(cpu_flags MATCHES avx512f)
    set(avx2 ONEDNN_MAX_CPU_ISA=AVX2 POLYROPE_TEST_VECTORS=AVX2)
    polyrope_rerun(${folder} capped_to_avx2 ${avx2})
    polyrope_rerun(${folder} capped_to_avx2_on_onednn ${avx2} POLYROPE_TEST_ONEDNN=1)
  endif()
endforeach()
foreach(folder attention cache)
  target_compile_options(test_${folder} PRIVATE -O1)  # the oracle needs it
endforeach()
