// The running of statements and macros.

#include "base/require.h"
#include "vlm/chat/jinja/evaluator.h"
#include "vlm/chat/jinja/loop.h"
#include "vlm/chat/jinja/printing.h"
#include "vlm/chat/jinja/unsupported.h"

namespace polyrope::vlm::jinja {

/// It sees the variables of the place where it was defined, with the values that they have at the call.
class Evaluator::Macro : public Object {
 public:
  Macro(Evaluator& evaluator, const Statement& definition, std::weak_ptr<const Scope*> home)
      : evaluator_(evaluator), definition_(definition), body_(*definition.body), home_(std::move(home)) {}

  std::string_view type_name() const override { return "macro"; }
  bool is_callable() const override { return true; }

  Value call(Arguments& arguments) override {
    const std::shared_ptr<const Scope*> home = home_.lock();
    if (home == nullptr)
      unsupported("calling a macro after the block that defined it has ended is not supported");
    Scope scope{.outer = *home};
    if (const auto caller = arguments.take_named(U"caller")) set_key(scope.variables, U"caller", *caller);
    for (const auto& [target, fallback] : definition_.parameters) {
      std::optional<Value> given = arguments.take_if_given(target.value.text());
      if (!given) given = fallback ? evaluator_.evaluate(*fallback, scope) : Value::undefined(target.value);
      set_key(scope.variables, target.value, *given);
    }
    Arguments rest = arguments.take_rest();
    if (definition_.uses_varargs)
      set_key(scope.variables, U"varargs", {std::exchange(rest.positional, {}), Value::kTuple});
    if (definition_.uses_kwargs) set_key(scope.variables, U"kwargs", std::exchange(rest.named, {}));
    rest.finish();
    return evaluator_.render(body_, std::move(scope));
  }

 private:
  Evaluator& evaluator_;
  const Statement& definition_;
  const Body& body_;
  std::weak_ptr<const Scope*> home_;
};

Text Evaluator::render(const Body& body, Scope scope) {
  Text out;
  run(body, scope, out);
  return out;
}

Evaluator::Flow Evaluator::run(const Body& body, Scope& scope, Text& out) {
  const Nesting nesting(depth_, kMaxDepth);
  Budget::step();
  for (const Statement& statement : body) {
    const int outer_line = std::exchange(line_, statement.line);
    const Flow flow = run(statement, scope, out);
    line_ = outer_line;
    if (flow != Flow::kNext) return flow;
  }
  return Flow::kNext;
}

Evaluator::Flow Evaluator::run(const Statement& statement, Scope& scope, Text& out) {
  switch (statement.kind) {
    case Statement::kPrint:
      out += str(value_of(statement, scope));
      break;
    case Statement::kSet:
      assign(statement.target, value_of(statement, scope), scope);
      break;
    case Statement::kIf:
      return run(evaluate(statement.value, scope).truthy() ? *statement.body : statement.otherwise, scope,
                 out);
    case Statement::kFor:
      return run_loop(statement, evaluate(statement.value, scope), 0, scope, out);
    case Statement::kBreak:
      return Flow::kBreak;
    case Statement::kContinue:
      return Flow::kContinue;
    case Statement::kWith: {
      Scope inner{.outer = &scope};
      for (const auto& [target, value] : statement.parameters) assign(target, evaluate(*value, scope), inner);
      return run(*statement.body, inner, out);
    }
    case Statement::kMacro:
      assign(statement.target, define_macro(statement, scope), scope);
      break;
    case Statement::kCall:
      out += str(call_of(statement.value, scope, define_macro(statement, scope)));
      break;
  }
  return Flow::kNext;
}

Evaluator::Flow Evaluator::run_loop(const Statement& loop, const Value& items, int level, const Scope& scope,
                                    Text& out) {
  const auto scope_of = [&](const Value& item) {
    Scope pass{.outer = &scope};
    assign(loop.target, item, pass);
    return pass;
  };
  Loop::Hooks hooks;
  if (loop.condition)
    hooks.accepts = [&](const Value& item) { return evaluate(*loop.condition, scope_of(item)).truthy(); };
  if (loop.recursive) {
    hooks.recurse = [&](const Value& children) {
      Text inner;
      run_loop(loop, children, level + 1, scope, inner);
      return Value(std::move(inner));
    };
  }
  const auto state = std::allocate_shared<Loop>(Metered<Loop>(), items, level, std::move(hooks));
  const Value name = U"loop", variable(state);
  // As in Jinja, `else` runs unless some pass reached the end of the body.
  bool completed_a_pass = false;
  while (const std::optional<Value> item = state->advance()) {
    Scope pass = scope_of(*item);
    set_key(pass.variables, name, variable);
    const Flow flow = run(*loop.body, pass, out);
    if (flow == Flow::kBreak) break;
    completed_a_pass |= flow == Flow::kNext;
  }
  state->finish();
  Scope otherwise{.outer = &scope};
  return completed_a_pass ? Flow::kNext : run(loop.otherwise, otherwise, out);
}

Value Evaluator::value_of(const Statement& statement, const Scope& scope) {
  if (!statement.body) return evaluate(statement.value, scope);
  const Value text = render(*statement.body, {.outer = &scope});
  return evaluate(statement.value, {.outer = &scope, .variables = {{kBlockText, text}}});
}

void Evaluator::assign(const Expression& target, const Value& value, Scope& scope) {
  if (target.kind == Expression::kVariable) return set_key(scope.variables, target.value, value);
  if (target.kind == Expression::kAttribute) {
    const Value owner = evaluate(target.operands[0], scope);
    auto* fields = owner.is(Value::kObject) ? dynamic_cast<Namespace*>(&owner.object()) : nullptr;
    if (fields == nullptr) owner.refuse("a namespace to set an attribute of");
    return set_key(fields->fields, target.value, value);
  }
  const List items = value.iterate();
  require(items.size() == target.operands.size(), "cannot unpack {} values into {} names", items.size(),
          target.operands.size());
  for (std::size_t i = 0; i < items.size(); ++i) assign(target.operands[i], items[i], scope);
}

Value Evaluator::define_macro(const Statement& definition, Scope& scope) {
  if (!scope.lifetime) scope.lifetime = std::make_shared<const Scope*>(&scope);
  return {std::allocate_shared<Macro>(Metered<Macro>(), *this, definition, scope.lifetime)};
}

}  // namespace polyrope::vlm::jinja
