#pragma once

#include <memory>

#include "bindings/c/boundary.h"
#include "polyrope/cache.h"

// NOLINTBEGIN(readability-identifier-naming): polyrope.h names them
struct polyrope_context {
  polyrope::Context value;
  /// Its executor, if it was made as a team.
  std::shared_ptr<polyrope::TeamExecutor> team;
};

struct polyrope_convention {
  polyrope::Convention value;
};

struct polyrope_sequence {
  polyrope::Sequence value;
};

struct polyrope_angles {
  polyrope::Angles value;
};

struct polyrope_cache {
  polyrope::KvCache value;
};
// NOLINTEND(readability-identifier-naming)

namespace polyrope::c {

/// The object behind a handle that must not be null.
template <class Handle>
auto& object_of(Handle* handle, std::string_view name) {
  return non_null(handle, name)->value;
}

inline const Angles* angles_or_null(const polyrope_angles* angles) {
  return angles ? &angles->value : nullptr;
}

}  // namespace polyrope::c
