#include "cache/allocations.h"

#include <cstddef>
#include <new>

#if defined(__SANITIZE_ADDRESS__)
#define POLYROPE_TEST_ASAN 1
#elif defined(__has_feature)
#define POLYROPE_TEST_ASAN __has_feature(address_sanitizer)
#endif

// The allocator underneath is glibc's or AddressSanitizer's.
#if POLYROPE_TEST_ASAN
#define UNDERNEATH(name) __interceptor_##name
#else
#define UNDERNEATH(name) __libc_##name
#endif
// AddressSanitizer allocates before it can check anything.
#define UNCHECKED __attribute__((no_sanitize("address", "undefined")))

namespace {

UNCHECKED bool allocation_fails() {
  using polyrope::testing::Allocations;
  __atomic_fetch_add(&Allocations::everywhere, 1, __ATOMIC_RELAXED);
  const long count = Allocations::count;
  Allocations::count = count + 1;
  return count == Allocations::failing;
}

}  // namespace

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): glibc's names
extern "C" {
void* UNDERNEATH(malloc)(std::size_t) noexcept;
void* UNDERNEATH(calloc)(std::size_t, std::size_t) noexcept;
void* UNDERNEATH(memalign)(std::size_t, std::size_t) noexcept;

UNCHECKED void* malloc(std::size_t size) noexcept {
  return allocation_fails() ? nullptr : UNDERNEATH(malloc)(size);
}
UNCHECKED void* calloc(std::size_t count, std::size_t size) noexcept {
  return allocation_fails() ? nullptr : UNDERNEATH(calloc)(count, size);
}
UNCHECKED void* aligned_alloc(std::size_t alignment, std::size_t size) noexcept {
  return allocation_fails() ? nullptr : UNDERNEATH(memalign)(alignment, size);
}
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)

#if POLYROPE_TEST_ASAN
// Its own operator new does not call malloc. These do, so its operator delete must take their memory.
extern "C" UNCHECKED const char* __asan_default_options() { return "alloc_dealloc_mismatch=0"; }

void* operator new(std::size_t size) {
  if (void* memory = malloc(size)) return memory;
  throw std::bad_alloc();
}

void* operator new(std::size_t size, std::align_val_t alignment) {
  if (void* memory = aligned_alloc(static_cast<std::size_t>(alignment), size)) return memory;
  throw std::bad_alloc();
}
#endif
