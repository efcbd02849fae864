#pragma once

#include <memory>
#include <vector>

#include "vlm/chat/jinja/arguments.h"
#include "vlm/chat/jinja/syntax.h"

namespace polyrope::vlm::jinja {

/// The variables of the template, of one pass of a loop, or of one call of a macro. `set` writes to the
/// innermost scope, so nothing that is set in a loop outlives the pass.
struct Scope {
  const Scope* outer = nullptr;
  Dict variables;
  /// Expires with the scope. It is made when a macro is defined here.
  std::shared_ptr<const Scope*> lifetime;
};

/// The one value that a template can change, and so the way to carry a result out of a loop.
class Namespace : public Object {
 public:
  Dict fields;

  std::string_view type_name() const override { return "namespace"; }
  Value attribute(const Value& self, const Value& name) override;
};

/// A tree-walking interpreter for one rendering.
class Evaluator {
 public:
  /// `line` is kept at the template's current line, so that an error can name it.
  explicit Evaluator(int& line) : line_(line) {}
  Evaluator(const Evaluator&) = delete;
  Evaluator& operator=(const Evaluator&) = delete;
  ~Evaluator();

  /// The text of `body`, run in a scope of its own.
  Text render(const Body& body, Scope scope);

 private:
  class Macro;
  class NamespaceMaker;
  enum class Flow { kNext, kBreak, kContinue };
  static constexpr int kMaxDepth = 1000;

  // expressions.cpp
  Value evaluate(const Expression& expression, const Scope& scope);
  Value value_of(const Expression& expression, const Scope& scope);
  Value look_up(const Value& name, const Scope& scope);
  Value compare(const Expression& chain, const Scope& scope);
  Value call_of(const Expression& call, const Scope& scope, const Value& caller = {});
  Arguments arguments_of(const Expression& call, const Scope& scope);

  // statements.cpp
  Flow run(const Body& body, Scope& scope, Text& out);
  Flow run(const Statement& statement, Scope& scope, Text& out);
  Flow run_loop(const Statement& loop, const Value& items, int level, const Scope& scope, Text& out);
  Value value_of(const Statement& statement, const Scope& scope);
  void assign(const Expression& target, const Value& value, Scope& scope);
  Value define_macro(const Statement& definition, Scope& scope);

  int& line_;
  int depth_ = 0;
  /// Namespaces can hold each other in a cycle, so they are emptied at the end.
  List namespaces_;
};

}  // namespace polyrope::vlm::jinja
