// What every C call does at the boundary: it checks pointers and sizes, and turns exceptions into a status.
#pragma once

#include <algorithm>
#include <span>
#include <string_view>

#include "base/require.h"
#include "polyrope/polyrope.h"

namespace polyrope::c {

/// The status of the exception that is being handled, whose message goes to polyrope_last_error().
polyrope_status status_of_failure() noexcept;

template <class Call>
polyrope_status guarded(const Call& call) noexcept {
  try {
    call();
    return POLYROPE_OK;
  } catch (...) {
    return status_of_failure();
  }
}

template <class T>
T* non_null(T* pointer, std::string_view name) {
  require(pointer != nullptr, "{} is NULL", name);
  return pointer;
}

template <class T>
std::span<T> array_of(T* data, std::size_t count, std::string_view name) {
  require(data != nullptr || count == 0, "{} is NULL, but its count is {}", name, count);
  return {data, count};
}

/// Stores a new handle around `make()`.
template <class Handle, class Make>
polyrope_status create(Handle** handle, const Make& make) noexcept {
  return guarded([&] {
    Handle*& place = *non_null(handle, "the place for the new handle");
    place = new Handle{make()};  // NOLINT(*-unhandled-exception-at-new): guarded() handles it
  });
}

/// A copy of the caller's struct, which a newer header may have made longer. When a struct gains a field,
/// this has to take its earlier size too, and leave that field zero.
template <class Struct>
Struct read(const Struct* given, std::string_view name) {
  constexpr std::size_t kLargestSize = 4096;
  const std::size_t size = non_null(given, name)->size;
  require(size >= sizeof(Struct) && size <= kLargestSize && size % alignof(Struct) == 0,
          "the size of {} is {}, but must be set to its sizeof, {}", name, size, sizeof(Struct));
  const auto* bytes = reinterpret_cast<const unsigned char*>(given);
  require(std::all_of(bytes + sizeof(Struct), bytes + size, [](unsigned char byte) { return byte == 0; }),
          "{} sets a field that only a newer polyrope than {} has", name, polyrope_version());
  return *given;
}

template <class Struct>
Struct read_or_defaults(const Struct* given, std::string_view name) {
  return given ? read(given, name) : Struct{};
}

/// An element of an array of structs, whose first gives the stride.
template <class Struct>
const Struct* element_of(const Struct* array, std::size_t index, std::string_view name) {
  const std::size_t stride = read(array, name).size;
  return reinterpret_cast<const Struct*>(reinterpret_cast<const unsigned char*>(array) + index * stride);
}

template <class Struct>
Struct read_element(const Struct* array, std::size_t index, std::string_view name) {
  return read(element_of(array, index, name), name);
}

}  // namespace polyrope::c
