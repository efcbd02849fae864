# The tests of polyrope::core.

polyrope_test(base)

# The kernels' tests run again as on other machines: with each engine, and with ever fewer instructions.
function(polyrope_rerun folder name)
  add_test(NAME ${folder}_${name} COMMAND test_${folder})
  set_tests_properties(${folder}_${name} PROPERTIES ENVIRONMENT "${ARGN}" LABELS rerun)
endfunction()

foreach(folder attention cache)
  polyrope_test(${folder} hwy::hwy OpenMP::OpenMP_CXX)
  target_compile_options(test_${folder} PRIVATE -O1)  # the oracle needs it
  set(avx2 ONEDNN_MAX_CPU_ISA=AVX2 POLYROPE_TEST_VECTORS=AVX2)
  polyrope_rerun(${folder} on_onednn POLYROPE_TEST_ONEDNN=1)
  polyrope_rerun(${folder} without_vnni ONEDNN_MAX_CPU_ISA=AVX512_CORE)
  polyrope_rerun(${folder} capped_to_avx2 ${avx2})
  polyrope_rerun(${folder} capped_to_avx2_on_onednn ${avx2} POLYROPE_TEST_ONEDNN=1)
  polyrope_rerun(${folder} without_vectors ONEDNN_MAX_CPU_ISA=SSE41 POLYROPE_TEST_VECTORS=none)
endforeach()
polyrope_test(rotary)
polyrope_test(coordinates)
polyrope_test(conventions nlohmann_json::nlohmann_json)
