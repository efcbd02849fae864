#pragma once

#include "vlm/chat/jinja/arguments.h"

namespace polyrope::vlm::jinja {

/// Each returns null for a name that it does not know.
Builtin find_filter(TextView name);
Builtin find_sequence_filter(TextView name);
Builtin find_test(TextView name);
Builtin find_string_method(TextView name);
Builtin find_method(const Value& subject, TextView name);

/// A global function, such as range or raise_exception, or else an undefined value.
Value find_global(const Value& name);

/// These refuse a name that they do not know.
Builtin filter_named(TextView name);
Builtin test_named(TextView name);

/// Python's str(subject).name(*positional).
Value call_string_method(TextView name, const Value& subject, List positional = {});

/// Python's dict(...).
Dict dict_from(Arguments& arguments);
Text joined(const List& strings, TextView separator);

}  // namespace polyrope::vlm::jinja
