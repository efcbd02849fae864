// The structs of polyrope.h as their C++ counterparts.
#pragma once

#include <optional>

#include "bindings/c/handles.h"

namespace polyrope::c {

/// Nothing for POLYROPE_DEFAULT.
std::optional<Type> type_of(std::int32_t type, std::string_view name);

View view_of(const polyrope_tensor* tensor, std::string_view name);
/// For the values of latent attention, which may be left out.
inline View view_or_empty(const polyrope_tensor* tensor, std::string_view name) {
  return tensor ? view_of(tensor, name) : View();
}

/// Null leaves the mask unstated.
Mask mask_of(const polyrope_mask* given);
std::optional<Norm> norm_of(const polyrope_norm* given, std::string_view name);
AttendOptions options_of(const polyrope_attend_options* given);

}  // namespace polyrope::c
