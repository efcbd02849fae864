# test_kernels runs again as on other machines: see support/other_machines.h.

function(polyrope_rerun name)
  add_test(NAME Rerun.${name} COMMAND test_kernels)
  # The cost starts these long tests first.
  set_tests_properties(Rerun.${name} PROPERTIES ENVIRONMENT "${ARGN}" LABELS rerun COST 10)
endfunction()

polyrope_rerun(OnEmulatedBf16 POLYROPE_TEST_EMULATED_BF16=1)
polyrope_rerun(OnOneDnn POLYROPE_TEST_ONEDNN=1)
polyrope_rerun(WithoutVectors ONEDNN_MAX_CPU_ISA=SSE41 POLYROPE_TEST_VECTORS=none)

# A cap on instructions that this CPU lacks would only repeat the plain run.
file(STRINGS /proc/cpuinfo cpu_flags REGEX "^flags" LIMIT_COUNT 1)
if(cpu_flags MATCHES avx512_bf16)
  polyrope_rerun(WithoutBf16 ONEDNN_MAX_CPU_ISA=AVX512_CORE_VNNI)
endif()
if(cpu_flags MATCHES avx512_vnni)
  polyrope_rerun(WithoutVnni ONEDNN_MAX_CPU_ISA=AVX512_CORE)
endif()
if(cpu_flags MATCHES avx512f)
  set(avx2 ONEDNN_MAX_CPU_ISA=AVX2 POLYROPE_TEST_VECTORS=AVX2)
  polyrope_rerun(CappedToAvx2 ${avx2})
  polyrope_rerun(CappedToAvx2OnOneDnn ${avx2} POLYROPE_TEST_ONEDNN=1)
endif()
