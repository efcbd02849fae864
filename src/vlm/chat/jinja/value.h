#pragma once

#include <concepts>
#include <cstdint>
#include <memory>
#include <string_view>
#include <utility>
#include <vector>

#include "vlm/chat/jinja/text.h"

namespace polyrope::vlm::jinja {

class Arguments;
class Object;
class Value;

using Integer = std::int64_t;
using List = std::vector<Value, Metered<Value>>;
/// In the order of insertion, as in Python.
using Dict = std::vector<std::pair<Value, Value>, Metered<std::pair<Value, Value>>>;

/// A Python value as a template sees it. Copies share their contents, which do not change: transformers runs
/// templates in Jinja's immutable sandbox.
class Value {
 public:
  enum Kind : std::uint8_t {
    kNone,
    kUndefined,
    kBool,
    kInteger,
    kFloat,
    kString,
    kList,
    kTuple,
    kRange,
    kView,       ///< a dict's keys(), values() or items()
    kGenerator,  ///< what select, map and the like return: always true, with no length, and readable once
    kDict,
    kObject
  };

  // NOLINTBEGIN(google-explicit-constructor): filters return plain C++ values
  Value() = default;
  template <std::integral T>
  Value(T number) : kind_(std::same_as<T, bool> ? kBool : kInteger), integer_(static_cast<Integer>(number)) {}
  Value(double number) : kind_(kFloat), float_(number) {}
  Value(Text text);
  Value(TextView text) : Value(Text(text)) {}
  Value(const char32_t* text) : Value(Text(text)) {}
  Value(List items, Kind kind = kList);
  Value(Dict entries);
  Value(std::shared_ptr<Object> object);
  // NOLINTEND(google-explicit-constructor)

  /// What a missing variable, key or attribute gives. It prints as nothing, is false and has no items; any
  /// other use is refused with `name`.
  static Value undefined(const Value& name);
  /// The result of the filters `safe` and `escape`. Adding a plain string to it HTML-escapes that string.
  static Value markup(Text text);
  /// A tuple of the filter `groupby`, whose two items are also called `grouper` and `list`.
  static Value group(Value grouper, List items);

  Kind kind() const { return kind_; }
  bool is(Kind kind) const { return kind_ == kind; }
  bool is_integral() const { return is(kBool) || is(kInteger); }
  bool is_number() const { return is_integral() || is(kFloat); }
  bool is_markup() const { return subclass_ && is(kString); }
  bool is_group() const { return subclass_ && is(kTuple); }
  /// Whether list() applies.
  bool has_items() const { return kind_ >= kList && kind_ <= kGenerator; }
  bool is_indexable() const { return kind_ >= kString && kind_ <= kRange; }
  std::string_view type_name() const;
  /// How many containers lie within each other in it.
  int depth() const { return depth_; }

  /// Each of these refuses a value of another type.
  Integer integer() const;
  double number() const;
  const Text& text() const;
  const List& list() const;
  const Dict& dict() const;
  Object& object() const;

  bool truthy() const;
  std::size_t length() const;
  /// What a for loop visits, up to `most` items. A generator loses what it hands out.
  List iterate(std::size_t most = SIZE_MAX) const;
  /// `text` as a value that is markup if this one is.
  Value like(Text text) const { return is_markup() ? markup(std::move(text)) : Value(std::move(text)); }

  void require_defined() const;
  [[noreturn]] void refuse(std::string_view expected) const;

 private:
  void contain(int depth);

  Kind kind_ = kNone;
  bool subclass_ = false;  // markup or a group
  int depth_ = 0;
  union {
    Integer integer_ = 0;
    double float_;
  };
  std::shared_ptr<void> contents_;
};

/// A value with behaviour of its own: a function, a macro, a namespace, a loop.
class Object {
 public:
  virtual ~Object() = default;

  virtual std::string_view type_name() const = 0;
  /// As Value::depth(), of the values that it holds.
  virtual int depth() const { return 0; }
  /// `self` holds this object.
  virtual Value attribute(const Value& /*self*/, const Value& name) { return Value::undefined(name); }
  virtual bool is_callable() const { return false; }
  virtual Value call(Arguments& arguments);
};

/// Python's == and <.
bool equal(const Value& a, const Value& b);
bool less(const Value& a, const Value& b);

/// Null if the key is missing.
const Value* find_key(const Dict& dict, const Value& key);
void set_key(Dict& dict, const Value& key, Value value);

Value pair_of(Value first, Value second);
/// A dict's (key, value) tuples.
List pairs_of(const Dict& dict);

}  // namespace polyrope::vlm::jinja
