#pragma once

#include <optional>
#include <vector>

#include "vlm/chat/jinja/operators.h"

namespace polyrope::vlm::jinja {

/// A node of the syntax tree that has a value. The comments give `operands` as a, b, c.
struct Expression {
  enum Kind : std::uint8_t {
    kConstant,     ///< value
    kVariable,     ///< value is its name, as for an attribute, a filter, a test and a keyword
    kList,         ///< [a, b, ...]
    kTuple,        ///< (a, b, ...)
    kDict,         ///< {a: b, ...}
    kAttribute,    ///< a.name
    kItem,         ///< a[b]
    kSlice,        ///< a[b:c:d]
    kCall,         ///< a(b, ...)
    kFilter,       ///< a | name(b, ...)
    kTest,         ///< a is name(b, ...)
    kKeyword,      ///< the argument name=a
    kSpread,       ///< the arguments *a
    kSpreadNamed,  ///< the arguments **a
    kOperation,    ///< a, `operation`, b
    kComparison,   ///< a < b <= c: a, then a kOperation of one operand for each link
    kSign,         ///< -a or +a: value is -1 or 1
    kAnd,
    kOr,
    kNot,
    kConditional  ///< b if a else c
  };

  Kind kind = kConstant;
  Operator operation = Operator::kAdd;
  int line = 0;
  /// Of the tree under it.
  int height = 0;
  Value value;
  std::vector<Expression> operands;
};

struct Statement;
using Body = std::vector<Statement>;

/// The variable through which the filters of a filter block or a set block get its text. No template can
/// spell it.
inline constexpr TextView kBlockText = U"(block)";

struct Statement {
  enum Kind : std::uint8_t {
    kPrint,  ///< `value`. With a body it is a filter block.
    kSet,    ///< `target` = `value`. With a body it is a set block.
    kIf,     ///< `body` if `value`, else `otherwise`
    kFor,    ///< `body` for `target` in `value` if `condition`; `otherwise` if there is no item
    kBreak,
    kContinue,
    kWith,   ///< `body` in a scope of its own, where `parameters` are set
    kMacro,  ///< `target` = a macro with `parameters` and `body`
    kCall    ///< prints the call `value`, with a macro of `parameters` and `body` as its caller
  };

  struct Parameter {
    Expression target;
    std::optional<Expression> value;
  };

  Kind kind = kPrint;
  int line = 0;
  Expression target;
  Expression value;
  std::optional<Expression> condition;
  std::vector<Parameter> parameters;
  std::optional<Body> body;
  Body otherwise;
  bool recursive = false;
  /// A macro takes further arguments only if it mentions the variable that would hold them.
  bool uses_varargs = false;
  bool uses_kwargs = false;
};

/// `line` is kept at the template's current line, so that an error can name it.
Body parse(std::string_view source, int& line);

/// A name that a scope sets before it reads it is local to all of that scope. This makes such a name
/// undefined from the scope's start, so that an earlier loop or macro does not see the template variable of
/// that name.
void declare_locals(Body& body);

}  // namespace polyrope::vlm::jinja
