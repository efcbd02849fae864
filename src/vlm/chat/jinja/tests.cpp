// Jinja's tests: what may follow `is`.

#include "vlm/chat/jinja/builtins.h"
#include "vlm/chat/jinja/operators.h"
#include "vlm/chat/jinja/printing.h"
#include "vlm/chat/jinja/unsupported.h"

namespace polyrope::vlm::jinja {
namespace {

template <Value::Kind... kinds>
Value is_of_kind(const Value& subject, Arguments& /*arguments*/) {
  return (subject.is(kinds) || ...);
}

template <Operator operation>
Value compares(const Value& subject, Arguments& arguments) {
  return operate(operation, subject, arguments.take(U"other"));
}

template <bool truth>
Value is_the_bool(const Value& subject, Arguments& /*arguments*/) {
  return subject.is(Value::kBool) && subject.truthy() == truth;
}

bool leaves(const Value& number, const Value& divisor, int remainder) {
  return equal(operate(Operator::kModulo, number, divisor), remainder);
}

Value is_sequence(const Value& subject, Arguments& /*arguments*/) {
  return subject.is_indexable() || subject.is(Value::kDict) || subject.is(Value::kUndefined);
}

Value is_same(const Value& subject, Arguments& arguments) {
  const Value other = arguments.take(U"other");
  if (subject.kind() != other.kind() || subject.is(Value::kUndefined)) return false;
  if (subject.has_items()) return &subject.list() == &other.list();
  return subject.is(Value::kDict) ? &subject.dict() == &other.dict() : equal(subject, other);
}

constexpr NamedBuiltin kTests[] = {
    {U"!=", compares<Operator::kNotEqual>},
    {U"<", compares<Operator::kLess>},
    {U"<=", compares<Operator::kLessOrEqual>},
    {U"==", compares<Operator::kEqual>},
    {U">", compares<Operator::kGreater>},
    {U">=", compares<Operator::kGreaterOrEqual>},
    {U"boolean", is_of_kind<Value::kBool>},
    {U"callable",
     [](const Value& subject, Arguments&) -> Value {
       return subject.is(Value::kUndefined) || (subject.is(Value::kObject) && subject.object().is_callable());
     }},
    {U"defined", [](const Value& subject, Arguments&) -> Value { return !subject.is(Value::kUndefined); }},
    {U"divisibleby",
     [](const Value& subject, Arguments& arguments) -> Value {
       return leaves(subject, arguments.take(U"num"), 0);
     }},
    {U"eq", compares<Operator::kEqual>},
    {U"equalto", compares<Operator::kEqual>},
    {U"escaped", [](const Value& subject, Arguments&) -> Value { return subject.is_markup(); }},
    {U"even", [](const Value& subject, Arguments&) -> Value { return leaves(subject, 2, 0); }},
    {U"false", is_the_bool<false>},
    {U"filter",
     [](const Value& subject, Arguments&) -> Value { return find_filter(str(subject)) != nullptr; }},
    {U"float", is_of_kind<Value::kFloat>},
    {U"ge", compares<Operator::kGreaterOrEqual>},
    {U"greaterthan", compares<Operator::kGreater>},
    {U"gt", compares<Operator::kGreater>},
    {U"in", compares<Operator::kIn>},
    {U"integer", is_of_kind<Value::kInteger>},
    {U"iterable",
     [](const Value& subject, Arguments& arguments) -> Value {
       return subject.has_items() || is_sequence(subject, arguments).truthy();
     }},
    {U"le", compares<Operator::kLessOrEqual>},
    {U"lessthan", compares<Operator::kLess>},
    {U"lower", [](const Value& subject, Arguments&) { return call_string_method(U"islower", subject); }},
    {U"lt", compares<Operator::kLess>},
    {U"mapping", is_of_kind<Value::kDict>},
    {U"ne", compares<Operator::kNotEqual>},
    {U"none", is_of_kind<Value::kNone>},
    {U"number", is_of_kind<Value::kBool, Value::kInteger, Value::kFloat>},
    {U"odd", [](const Value& subject, Arguments&) -> Value { return leaves(subject, 2, 1); }},
    {U"sameas", is_same},
    {U"sequence", is_sequence},
    {U"string", is_of_kind<Value::kString>},
    {U"test", [](const Value& subject, Arguments&) -> Value { return find_test(str(subject)) != nullptr; }},
    {U"true", is_the_bool<true>},
    {U"undefined", is_of_kind<Value::kUndefined>},
    {U"upper", [](const Value& subject, Arguments&) { return call_string_method(U"isupper", subject); }},
};

}  // namespace

Builtin find_test(TextView name) { return find_builtin(kTests, name); }

Builtin test_named(TextView name) {
  const Builtin test = find_test(name);
  if (test == nullptr) unsupported("the test '{:.80}' is not supported", to_utf8(name));
  return test;
}

}  // namespace polyrope::vlm::jinja
