// Jinja decides where a name is looked up before it runs a template, as Python does for a function's locals.

#include <set>

#include "vlm/chat/jinja/syntax.h"

namespace polyrope::vlm::jinja {
namespace {

/// The names that one scope's own statements mention.
class Symbols {
 public:
  explicit Symbols(const Symbols* outer) : outer_(outer) {}

  /// Declares the locals of `body`, and then those of the scopes within it.
  void declare_in(Body& body) {
    read(body, /*conditional=*/false);
    enter_inner_scopes(body);
    body.insert(body.begin(), declarations_.begin(), declarations_.end());
  }

 private:
  bool knows(const Text& name) const {
    return names_.contains(name) || (outer_ != nullptr && outer_->knows(name));
  }

  void mention(const Expression& expression) {
    if (expression.kind == Expression::kVariable) names_.insert(expression.value.text());
    for (const Expression& operand : expression.operands) mention(operand);
  }

  void declare(const Expression& target) {
    if (target.kind == Expression::kTuple) {
      for (const Expression& item : target.operands) declare(item);
    } else if (target.kind == Expression::kVariable && !knows(target.value.text())) {
      declarations_.push_back(
          {.kind = Statement::kSet, .target = target, .value = {.value = Value::undefined(target.value)}});
    }
  }

  void read(const Body& body, bool conditional) {
    for (const Statement& statement : body) {
      mention(statement.value);
      for (const Statement::Parameter& parameter : statement.parameters) {
        if (parameter.value && statement.kind == Statement::kWith) mention(*parameter.value);
      }
      if (statement.kind == Statement::kIf && statement.body) {
        read(*statement.body, true);
        read(statement.otherwise, true);
      } else if (statement.kind == Statement::kSet || statement.kind == Statement::kMacro) {
        if (!conditional) declare(statement.target);
        mention(statement.target);
      }
    }
  }

  void enter_inner_scopes(Body& body) const {
    for (Statement& statement : body) {
      if (!statement.body) continue;
      if (statement.kind == Statement::kIf) {
        enter_inner_scopes(*statement.body);
        enter_inner_scopes(statement.otherwise);
        continue;
      }
      Symbols inner(this);
      inner.names_ = {U"loop", U"caller", U"varargs", U"kwargs"};
      inner.mention(statement.target);
      for (const Statement::Parameter& parameter : statement.parameters) inner.mention(parameter.target);
      inner.declare_in(*statement.body);
      Symbols(this).declare_in(statement.otherwise);
    }
  }

  const Symbols* outer_;
  std::set<Text> names_;
  Body declarations_;
};

}  // namespace

void declare_locals(Body& body) { Symbols(nullptr).declare_in(body); }

}  // namespace polyrope::vlm::jinja
