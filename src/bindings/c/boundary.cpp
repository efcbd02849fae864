#include "bindings/c/boundary.h"

#include <array>
#include <cstdio>
#include <new>

namespace polyrope::c {
namespace {

/// Of a fixed size, so that keeping a message cannot fail.
thread_local std::array<char, 1024> last_error;

polyrope_status keep(polyrope_status status, const char* message) {
  std::snprintf(last_error.data(), last_error.size(), "%s", message);
  return status;
}

}  // namespace

polyrope_status status_of_failure() noexcept {
  try {
    throw;
  } catch (const Error& error) {
    return keep(POLYROPE_BAD_INPUT, error.what());
  } catch (const std::bad_alloc&) {
    return keep(POLYROPE_OUT_OF_MEMORY, "out of memory");
  } catch (const std::exception& error) {
    return keep(POLYROPE_INTERNAL_ERROR, error.what());
  } catch (...) {
    return keep(POLYROPE_INTERNAL_ERROR, "a callback threw an exception");
  }
}

}  // namespace polyrope::c

const char* polyrope_last_error() { return polyrope::c::last_error.data(); }

const char* polyrope_version() { return POLYROPE_VERSION; }
