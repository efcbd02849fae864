// The evaluation of expressions.

#include "vlm/chat/jinja/builtins.h"
#include "vlm/chat/jinja/evaluator.h"
#include "vlm/chat/jinja/unsupported.h"

namespace polyrope::vlm::jinja {

Value Namespace::attribute(const Value& /*self*/, const Value& name) {
  const Value* found = find_key(fields, name);
  return found != nullptr ? *found : Value::undefined(name);
}

/// The global function `namespace`.
class Evaluator::NamespaceMaker : public Object {
 public:
  explicit NamespaceMaker(List& made) : made_(made) {}

  std::string_view type_name() const override { return "function"; }
  bool is_callable() const override { return true; }
  Value call(Arguments& arguments) override {
    const auto made = std::allocate_shared<Namespace>(Metered<Namespace>());
    made->fields = dict_from(arguments);
    return made_.emplace_back(made);
  }

 private:
  List& made_;
};

Evaluator::~Evaluator() {  // NOLINT(*-exception-escape): each value here is an object
  for (const Value& each : namespaces_) static_cast<Namespace&>(each.object()).fields.clear();
}

Value Evaluator::evaluate(const Expression& expression, const Scope& scope) {
  const int outer_line = std::exchange(line_, expression.line);
  const Nesting nesting(depth_, kMaxDepth);
  Budget::step();
  Value value = value_of(expression, scope);
  line_ = outer_line;
  return value;
}

Value Evaluator::value_of(const Expression& expression, const Scope& scope) {
  const auto operand = [&](std::size_t index) { return evaluate(expression.operands[index], scope); };
  switch (expression.kind) {
    case Expression::kVariable:
      return look_up(expression.value, scope);
    case Expression::kList:
    case Expression::kTuple: {
      List items;
      for (const Expression& item : expression.operands) items.push_back(evaluate(item, scope));
      return {std::move(items), expression.kind == Expression::kList ? Value::kList : Value::kTuple};
    }
    case Expression::kDict: {
      Dict entries;
      for (std::size_t i = 0; i < expression.operands.size(); i += 2) {
        const Value key = operand(i);
        set_key(entries, key, operand(i + 1));
      }
      return entries;
    }
    case Expression::kCall:
      return call_of(expression, scope);
    case Expression::kComparison:
      return compare(expression, scope);
    case Expression::kConstant:
      return expression.value;
    default:
      break;
  }

  Value first = operand(0);
  switch (expression.kind) {
    case Expression::kAttribute:
      return attribute_of(first, expression.value);
    case Expression::kItem:
      return item_of(first, operand(1));
    case Expression::kSlice:
      return slice_of(first, operand(1), operand(2), operand(3));
    case Expression::kFilter:
      return apply_builtin(filter_named(expression.value.text()), first, arguments_of(expression, scope));
    case Expression::kTest:
      return apply_builtin(test_named(expression.value.text()), first, arguments_of(expression, scope));
    case Expression::kOperation:
      return operate(expression.operation, first, operand(1));
    case Expression::kSign:
      if (!first.is_number()) first.refuse("a number");
      return operate(Operator::kMultiply, first, expression.value);
    case Expression::kAnd:
      return first.truthy() ? operand(1) : first;
    case Expression::kOr:
      return first.truthy() ? first : operand(1);
    case Expression::kNot:
      return !first.truthy();
    case Expression::kConditional:
      return operand(first.truthy() ? 1 : 2);
    default:  // an argument with a name or a star, which arguments_of() puts in its place
      return first;
  }
}

Value Evaluator::look_up(const Value& name, const Scope& scope) {
  for (const Scope* each = &scope; each != nullptr; each = each->outer) {
    if (const Value* found = find_key(each->variables, name)) return *found;
  }
  if (name.text() == U"namespace")
    return {std::allocate_shared<NamespaceMaker>(Metered<NamespaceMaker>(), namespaces_)};
  return find_global(name);
}

Value Evaluator::compare(const Expression& chain, const Scope& scope) {
  Value left = evaluate(chain.operands[0], scope);
  for (const Expression& link : std::span(chain.operands).subspan(1)) {
    Value right = evaluate(link.operands[0], scope);
    if (!operate(link.operation, left, right).truthy()) return false;
    left = std::move(right);
  }
  return true;
}

Value Evaluator::call_of(const Expression& call, const Scope& scope, const Value& caller) {
  const Expression& callee = call.operands[0];
  const Value function = evaluate(callee, scope);
  if (function.is(Value::kUndefined) && callee.value.is(Value::kString)) {
    unsupported("the {} '{:.80}' is not supported",
                callee.kind == Expression::kAttribute ? "method" : "function", to_utf8(callee.value.text()));
  }
  Arguments arguments = arguments_of(call, scope);
  if (caller.truthy()) set_key(arguments.named, U"caller", caller);
  return jinja::call(function, std::move(arguments));
}

Arguments Evaluator::arguments_of(const Expression& call, const Scope& scope) {
  Arguments arguments;
  for (const Expression& argument : std::span(call.operands).subspan(1)) {
    const Value value = evaluate(argument, scope);
    if (argument.kind == Expression::kKeyword) {
      set_key(arguments.named, argument.value, value);
    } else if (argument.kind == Expression::kSpreadNamed) {
      for (const auto& [name, item] : value.dict()) set_key(arguments.named, name.text(), item);
    } else if (argument.kind == Expression::kSpread) {
      for (const Value& item : value.iterate()) arguments.positional.push_back(item);
    } else {
      arguments.positional.push_back(value);
    }
  }
  return arguments;
}

}  // namespace polyrope::vlm::jinja
