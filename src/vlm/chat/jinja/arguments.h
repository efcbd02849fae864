#pragma once

#include <optional>
#include <span>
#include <string_view>

#include "vlm/chat/jinja/value.h"

namespace polyrope::vlm::jinja {

/// The arguments of a call. The function that is called takes its parameters from them, in order.
class Arguments {
 public:
  List positional;
  Dict named;

  /// The next positional argument, or else the one of this name.
  std::optional<Value> take_if_given(TextView name);
  Value take(TextView name);
  Value take(TextView name, const Value& fallback) { return take_if_given(name).value_or(fallback); }
  std::optional<Value> take_named(TextView name);
  /// All that has not been taken.
  Arguments take_rest();
  /// Refuses any argument that has not been taken.
  void finish() const;

 private:
  std::size_t taken_ = 0;
};

/// A filter, a test or a method, with the value that it applies to.
using Builtin = Value (*)(const Value& subject, Arguments& arguments);

struct NamedBuiltin {
  TextView name;
  Builtin function;
};

/// Null if the table has no such name.
Builtin find_builtin(std::span<const NamedBuiltin> table, TextView name);

Value apply_builtin(Builtin function, const Value& subject, Arguments arguments = {});
/// A method with its subject, as a value that can be called.
Value bound_method(Builtin function, const Value& subject);
Value call(const Value& function, Arguments arguments);

}  // namespace polyrope::vlm::jinja
