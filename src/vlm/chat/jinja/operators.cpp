#include "vlm/chat/jinja/operators.h"

#include <algorithm>
#include <cmath>

#include "base/require.h"
#include "vlm/chat/jinja/builtins.h"
#include "vlm/chat/jinja/printing.h"

namespace polyrope::vlm::jinja {
namespace {

void require_fit(bool overflowed) { require(!overflowed, "an integer is past the limit of 64 bits"); }

Integer integer_power(Integer base, Integer exponent) {
  Integer result = 1;
  for (; exponent > 0; exponent /= 2) {
    if (exponent % 2 == 1) require_fit(__builtin_mul_overflow(result, base, &result));
    if (exponent > 1) require_fit(__builtin_mul_overflow(base, base, &base));
  }
  return result;
}

Integer integer_arithmetic(Operator operation, Integer a, Integer b) {
  Integer result = 0;
  switch (operation) {
    case Operator::kAdd:
      require_fit(__builtin_add_overflow(a, b, &result));
      return result;
    case Operator::kSubtract:
      require_fit(__builtin_sub_overflow(a, b, &result));
      return result;
    case Operator::kMultiply:
      require_fit(__builtin_mul_overflow(a, b, &result));
      return result;
    case Operator::kPower:
      return integer_power(a, b);
    default:
      require_fit(a == INT64_MIN && b == -1);
      // Python rounds the quotient down, where C++ rounds it towards zero.
      const bool rounded_up = a % b != 0 && (a < 0) != (b < 0);
      return operation == Operator::kModulo ? a % b + (rounded_up ? b : 0) : a / b - (rounded_up ? 1 : 0);
  }
}

double float_arithmetic(Operator operation, double a, double b) {
  switch (operation) {
    case Operator::kAdd:
      return a + b;
    case Operator::kSubtract:
      return a - b;
    case Operator::kMultiply:
      return a * b;
    case Operator::kDivide:
      return a / b;
    case Operator::kPower:
      return std::pow(a, b);
    default:
      double rest = std::fmod(a, b);
      if (rest != 0 && (rest < 0) != (b < 0)) rest += b;
      return operation == Operator::kModulo ? std::copysign(rest, b) : std::round((a - rest) / b);
  }
}

Value repeated(const Value& sequence, Integer times) {
  Text text;
  List items;
  for (Integer i = 0; i < times && sequence.truthy(); ++i) {
    if (sequence.is(Value::kString)) {
      text += sequence.text();
    } else {
      items.insert(items.end(), sequence.list().begin(), sequence.list().end());
    }
  }
  return sequence.is(Value::kString) ? sequence.like(std::move(text))
                                     : Value(std::move(items), sequence.kind());
}

Value concatenated(const Value& a, const Value& b) {
  if (a.is_markup() || b.is_markup()) {
    const auto escaped = [](const Value& part) {
      return part.is_markup() ? part.text() : html_escaped(part.text());
    };
    return Value::markup(escaped(a) + escaped(b));
  }
  if (a.is(Value::kString)) {
    Text text;
    text.reserve(a.length() + b.length());
    return std::move(text.append(a.text()).append(b.text()));
  }
  List items = a.list();
  items.insert(items.end(), b.list().begin(), b.list().end());
  return {std::move(items), a.kind()};
}

Value arithmetic(Operator operation, const Value& a, const Value& b) {
  if (operation == Operator::kModulo && a.is(Value::kString)) return percent_formatted(a.text(), b);
  a.require_defined();
  b.require_defined();
  if (a.is_number() && b.is_number()) {
    const bool divides = operation >= Operator::kDivide && operation <= Operator::kModulo;
    require(!divides || b.number() != 0, "division by zero");
    const bool fractional =
        operation == Operator::kDivide || (operation == Operator::kPower && b.number() < 0);
    if (a.is_integral() && b.is_integral() && !fractional)
      return integer_arithmetic(operation, a.integer(), b.integer());
    return float_arithmetic(operation, a.number(), b.number());
  }
  if (operation == Operator::kAdd && a.is_indexable() && a.kind() == b.kind()) return concatenated(a, b);
  if (operation == Operator::kMultiply && a.is_indexable() && b.is_integral())
    return repeated(a, b.integer());
  if (operation == Operator::kMultiply && b.is_indexable() && a.is_integral())
    return repeated(b, a.integer());
  constexpr std::string_view kSymbols[] = {"+", "-", "*", "/", "//", "%", "**"};
  fail("{} does not apply to values of types {} and {}", kSymbols[static_cast<int>(operation)], a.type_name(),
       b.type_name());
}

bool contains(const Value& container, const Value& item) {
  if (container.is(Value::kString)) return find_first(container.text(), item.text()) != kNowhere;
  if (container.is(Value::kDict)) return find_key(container.dict(), item) != nullptr;
  if (container.is(Value::kUndefined)) return false;
  return std::any_of(container.list().begin(), container.list().end(),
                     [&](const Value& candidate) { return equal(candidate, item); });
}

Value method_or_undefined(const Value& subject, const Value& name) {
  if (!name.is(Value::kString)) return Value::undefined(name);
  if (subject.is(Value::kObject)) return subject.object().attribute(subject, name);
  if (subject.is_group() && name.text() == U"grouper") return subject.list()[0];
  if (subject.is_group() && name.text() == U"list") return subject.list()[1];
  const Builtin method = find_method(subject, name.text());
  return method != nullptr ? bound_method(method, subject) : Value::undefined(name);
}

}  // namespace

Value operate(Operator operation, const Value& a, const Value& b) {
  switch (operation) {
    case Operator::kConcatenate:
      return str(a) + str(b);
    case Operator::kEqual:
      return equal(a, b);
    case Operator::kNotEqual:
      return !equal(a, b);
    case Operator::kLess:
      return less(a, b);
    case Operator::kLessOrEqual:
      return less(a, b) || equal(a, b);
    case Operator::kGreater:
      return less(b, a);
    case Operator::kGreaterOrEqual:
      return less(b, a) || equal(a, b);
    case Operator::kIn:
      return contains(b, a);
    case Operator::kNotIn:
      return !contains(b, a);
    default:
      return arithmetic(operation, a, b);
  }
}

Value attribute_of(const Value& subject, const Value& name) {
  const Value method = method_or_undefined(subject, name);
  return method.is(Value::kUndefined) ? item_of(subject, name) : method;
}

Value item_of(const Value& subject, const Value& key) {
  subject.require_defined();
  if (subject.is(Value::kDict)) {
    if (const Value* found = find_key(subject.dict(), key)) return *found;
  } else if (subject.is_indexable() && key.is_integral()) {
    const auto length = static_cast<Integer>(subject.length());
    const Integer at = key.integer() < 0 ? key.integer() + length : key.integer();
    if (at >= 0 && at < length)
      return subject.has_items() ? subject.list()[at] : subject.like(Text(1, subject.text()[at]));
  }
  return method_or_undefined(subject, key);
}

Value slice_of(const Value& subject, const Value& start, const Value& stop, const Value& step) {
  if (!subject.is_indexable()) subject.refuse("a string or a list to slice");
  const auto length = static_cast<Integer>(subject.length());
  const Integer stride = step.is(Value::kNone) ? 1 : std::clamp(step.integer(), -length - 1, length + 1);
  require(stride != 0, "a slice's step cannot be zero");
  const Integer lowest = stride > 0 ? 0 : -1, highest = lowest + length;
  const auto bound = [&](const Value& given, Integer fallback) {
    if (given.is(Value::kNone)) return fallback;
    return std::clamp(given.integer() < 0 ? given.integer() + length : given.integer(), lowest, highest);
  };
  const Integer end = bound(stop, stride > 0 ? highest : lowest);
  Text text;
  List items;
  for (Integer at = bound(start, stride > 0 ? lowest : highest); stride > 0 ? at < end : at > end;
       at += stride) {
    if (subject.has_items()) {
      items.push_back(subject.list()[at]);
    } else {
      text += subject.text()[at];
    }
  }
  return subject.has_items() ? Value(std::move(items), subject.kind()) : subject.like(std::move(text));
}

}  // namespace polyrope::vlm::jinja
