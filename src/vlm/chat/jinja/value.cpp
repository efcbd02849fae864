#include "vlm/chat/jinja/value.h"

#include <algorithm>

#include "base/require.h"

namespace polyrope::vlm::jinja {
namespace {

/// Comparing, printing and freeing a value recurse.
constexpr int kMaxValueDepth = 200;

template <class T>
std::shared_ptr<void> shared(T contents) {
  return std::allocate_shared<T>(Metered<T>(), std::move(contents));
}

}  // namespace

Value::Value(Text text) : kind_(kString), contents_(shared(std::move(text))) {}

Value::Value(List items, Kind kind) : kind_(kind) {
  for (const Value& item : items) contain(item.depth_);
  contents_ = shared(std::move(items));
}

Value::Value(Dict entries) : kind_(kDict) {
  for (const auto& [key, value] : entries) contain(std::max(key.depth_, value.depth_));
  contents_ = shared(std::move(entries));
}

Value::Value(std::shared_ptr<Object> object) : kind_(kObject) {
  contain(object->depth());
  contents_ = std::move(object);
}

void Value::contain(int depth) {
  depth_ = std::max(depth_, depth + 1);
  require_depth(depth_, kMaxValueDepth);
}

Value Value::undefined(const Value& name) {
  Value value;
  value.kind_ = kUndefined;
  if (name.is(kString)) value.contents_ = name.contents_;
  return value;
}

Value Value::markup(Text text) {
  Value value(std::move(text));
  value.subclass_ = true;
  return value;
}

Value Value::group(Value grouper, List items) {
  Value value = pair_of(std::move(grouper), std::move(items));
  value.subclass_ = true;
  return value;
}

std::string_view Value::type_name() const {
  constexpr std::string_view kNames[] = {"none", "undefined", "bool",  "int",       "float",     "string",
                                         "list", "tuple",     "range", "dict view", "generator", "dict"};
  return is(kObject) ? object().type_name() : kNames[kind_];
}

void Value::require_defined() const {
  if (!is(kUndefined)) return;
  require(contents_ != nullptr, "an item is undefined");
  fail("'{:.80}' is undefined", to_utf8(*static_cast<const Text*>(contents_.get())));
}

void Value::refuse(std::string_view expected) const {
  require_defined();
  fail("expected {}, but got a value of type {}", expected, type_name());
}

Integer Value::integer() const {
  if (!is_integral()) refuse("an integer");
  return integer_;
}

double Value::number() const {
  if (!is_number()) refuse("a number");
  return is(kFloat) ? float_ : static_cast<double>(integer_);
}

const Text& Value::text() const {
  if (!is(kString)) refuse("a string");
  return *static_cast<const Text*>(contents_.get());
}

const List& Value::list() const {
  if (!has_items()) refuse("a list");
  return *static_cast<const List*>(contents_.get());
}

const Dict& Value::dict() const {
  if (!is(kDict)) refuse("a dict");
  return *static_cast<const Dict*>(contents_.get());
}

Object& Value::object() const {
  if (!is(kObject)) refuse("a function or a namespace");
  return *static_cast<Object*>(contents_.get());
}

bool Value::truthy() const {
  if (is(kNone)) return false;
  if (is_number()) return number() != 0;
  return is(kGenerator) || is(kObject) || length() > 0;
}

std::size_t Value::length() const {
  if (is(kUndefined)) return 0;
  if (is(kString)) return text().size();
  if (is(kDict)) return dict().size();
  if (!has_items() || is(kGenerator)) refuse("a value with a length");
  return list().size();
}

List Value::iterate(std::size_t most) const {
  if (!has_items() && !is(kString) && !is(kDict) && !is(kUndefined)) refuse("a value to loop over");
  const std::size_t count = std::min(most, has_items() ? list().size() : length());
  List items;
  items.reserve(count);
  for (std::size_t i = 0; i < count; ++i)
    items.push_back(has_items() ? list()[i] : is(kDict) ? dict()[i].first : Value(Text(1, text()[i])));
  if (is(kGenerator)) {
    List& unread = *static_cast<List*>(contents_.get());
    unread.erase(unread.begin(), unread.begin() + std::ssize(items));
  }
  return items;
}

Value Object::call(Arguments& /*arguments*/) { fail("a {} cannot be called", type_name()); }

bool equal(const Value& a, const Value& b) {
  Budget::scan(8);
  if (a.is_integral() && b.is_integral()) return a.integer() == b.integer();
  if (a.is_number() && b.is_number()) return a.number() == b.number();
  if (a.kind() != b.kind()) return false;
  if (a.is(Value::kString)) {
    if (a.length() == b.length()) Budget::scan(a.length());
    return a.length() == b.length() && a.text() == b.text();
  }
  if (a.is(Value::kObject)) return &a.object() == &b.object();
  if (a.has_items())
    return std::equal(a.list().begin(), a.list().end(), b.list().begin(), b.list().end(), equal);
  if (!a.is(Value::kDict)) return true;
  return a.length() == b.length() && std::all_of(a.dict().begin(), a.dict().end(), [&](const auto& entry) {
           const Value* other = find_key(b.dict(), entry.first);
           return other != nullptr && equal(entry.second, *other);
         });
}

bool less(const Value& a, const Value& b) {
  Budget::scan(8);
  if (a.is_integral() && b.is_integral()) return a.integer() < b.integer();
  if (a.is_number() && b.is_number()) return a.number() < b.number();
  a.require_defined();
  b.require_defined();
  require(a.kind() == b.kind() && a.is_indexable(), "values of types {} and {} have no order", a.type_name(),
          b.type_name());
  if (a.is(Value::kString)) {
    Budget::scan(std::min(a.length(), b.length()));
    return a.text() < b.text();
  }
  const auto [mine, theirs] =
      std::mismatch(a.list().begin(), a.list().end(), b.list().begin(), b.list().end(), equal);
  return theirs != b.list().end() && (mine == a.list().end() || less(*mine, *theirs));
}

const Value* find_key(const Dict& dict, const Value& key) {
  for (const auto& [candidate, value] : dict) {
    if (equal(candidate, key)) return &value;
  }
  return nullptr;
}

void set_key(Dict& dict, const Value& key, Value value) {
  for (auto& entry : dict) {
    if (!equal(entry.first, key)) continue;
    entry.second = std::move(value);
    return;
  }
  dict.emplace_back(key, std::move(value));
}

Value pair_of(Value first, Value second) {
  return {List{std::move(first), std::move(second)}, Value::kTuple};
}

List pairs_of(const Dict& dict) {
  List pairs;
  for (const auto& [key, value] : dict) pairs.push_back(pair_of(key, value));
  return pairs;
}

}  // namespace polyrope::vlm::jinja
