// The methods of Python's dict and list that leave them unchanged. Jinja's sandbox bars the others.

#include <algorithm>

#include "base/require.h"
#include "vlm/chat/jinja/builtins.h"

namespace polyrope::vlm::jinja {
namespace {

Value copy_of(const Value& subject, Arguments& /*arguments*/) { return subject; }

Value get_key(const Value& subject, Arguments& arguments) {
  const Value* found = find_key(subject.dict(), arguments.take(U"key"));
  const Value fallback = arguments.take(U"default", {});
  return found != nullptr ? *found : fallback;
}

Value values_of(const Value& subject, Arguments& /*arguments*/) {
  List values;
  for (const auto& entry : subject.dict()) values.push_back(entry.second);
  return {std::move(values), Value::kView};
}

Value index_of(const Value& subject, Arguments& arguments) {
  const Value wanted = arguments.take(U"value");
  for (std::size_t at = 0; at < subject.length(); ++at) {
    if (equal(subject.list()[at], wanted)) return at;
  }
  fail("index() did not find the value in the list");
}

Value count_of(const Value& subject, Arguments& arguments) {
  const Value wanted = arguments.take(U"value");
  return std::count_if(subject.list().begin(), subject.list().end(),
                       [&](const Value& item) { return equal(item, wanted); });
}

constexpr NamedBuiltin kDictMethods[] = {
    {U"copy", copy_of},
    {U"get", get_key},
    {U"items",
     [](const Value& subject, Arguments&) { return Value(pairs_of(subject.dict()), Value::kView); }},
    {U"keys", [](const Value& subject, Arguments&) { return Value(subject.iterate(), Value::kView); }},
    {U"values", values_of},
};

constexpr NamedBuiltin kListMethods[] = {{U"copy", copy_of}, {U"count", count_of}, {U"index", index_of}};

}  // namespace

Builtin find_method(const Value& subject, TextView name) {
  if (subject.is(Value::kString)) return find_string_method(name);
  if (subject.is(Value::kDict)) return find_builtin(kDictMethods, name);
  return subject.is_indexable() ? find_builtin(kListMethods, name) : nullptr;
}

}  // namespace polyrope::vlm::jinja
