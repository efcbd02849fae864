#include "vlm/chat/jinja/expression_parser.h"

#include <algorithm>

#include "base/require.h"
#include "vlm/chat/jinja/builtins.h"
#include "vlm/chat/jinja/printing.h"

namespace polyrope::vlm::jinja {
namespace {

/// A chain such as a + b + c is parsed in a loop, but evaluated and freed by recursion.
constexpr int kMaxHeight = 400;

enum Precedence { kComparison, kSum, kConcatenation, kProduct, kExponent, kUnary };

constexpr struct {
  TextView symbol;
  Operator operation;
  Precedence precedence;
} kOperators[] = {{U"==", Operator::kEqual, kComparison},    {U"!=", Operator::kNotEqual, kComparison},
                  {U"<", Operator::kLess, kComparison},      {U"<=", Operator::kLessOrEqual, kComparison},
                  {U">", Operator::kGreater, kComparison},   {U">=", Operator::kGreaterOrEqual, kComparison},
                  {U"in", Operator::kIn, kComparison},       {U"+", Operator::kAdd, kSum},
                  {U"-", Operator::kSubtract, kSum},         {U"~", Operator::kConcatenate, kConcatenation},
                  {U"*", Operator::kMultiply, kProduct},     {U"/", Operator::kDivide, kProduct},
                  {U"//", Operator::kFloorDivide, kProduct}, {U"%", Operator::kModulo, kProduct},
                  {U"**", Operator::kPower, kExponent}};

}  // namespace

const Token& ExpressionParser::next() {
  const Token& token = peek();
  line_ = token.line;
  ++at_;
  return token;
}

bool ExpressionParser::sees(TextView word, std::size_t ahead) const {
  const Token& token = peek(ahead);
  return (token.kind == Token::kName || token.kind == Token::kSymbol) && token.value.text() == word;
}

bool ExpressionParser::take(TextView word) {
  if (!sees(word)) return false;
  next();
  return true;
}

void ExpressionParser::expect(TextView word) {
  if (!take(word)) unexpected("'" + to_utf8(word) + "'");
}

Value ExpressionParser::expect_name() {
  if (peek().kind != Token::kName) unexpected("a name");
  return next().value;
}

void ExpressionParser::unexpected(std::string_view wanted) {
  const Token& token = next();
  require(token.kind != Token::kEnd, "expected {}, but the template ends", wanted);
  fail("expected {}, but found '{:.40}'", wanted, to_utf8(str(token.value)));
}

Expression ExpressionParser::leaf(Expression::Kind kind, Value value) const {
  return {.kind = kind, .line = line_, .value = std::move(value)};
}

void ExpressionParser::add(Expression& parent, Expression operand) {
  parent.height = std::max(parent.height, operand.height + 1);
  require_depth(parent.height, kMaxHeight);
  parent.operands.push_back(std::move(operand));
}

Expression ExpressionParser::node(Expression::Kind kind, Expression first, Value name) const {
  Expression parent = leaf(kind, std::move(name));
  add(parent, std::move(first));
  return parent;
}

Expression ExpressionParser::node(Expression::Kind kind, Expression first, Expression second) const {
  Expression parent = node(kind, std::move(first));
  add(parent, std::move(second));
  return parent;
}

Expression ExpressionParser::operation(Operator which, Expression first, Expression second) const {
  Expression parent = node(Expression::kOperation, std::move(first), std::move(second));
  parent.operation = which;
  return parent;
}

Expression ExpressionParser::expression_or_tuple(bool conditional) {
  Expression first = conditional ? expression() : disjunction();
  if (!sees(U",")) return first;
  Expression tuple = node(Expression::kTuple, std::move(first));
  while (take(U",") && !sees(U")") && !sees(U"%}") && !sees(U"}}"))
    add(tuple, conditional ? expression() : disjunction());
  return tuple;
}

Expression ExpressionParser::target() {
  const Nesting nesting(nesting_, kMaxNesting);
  Expression tuple = leaf(Expression::kTuple, {});
  do {
    const bool bracketed = take(U"(");
    Expression item = bracketed ? target() : leaf(Expression::kVariable, expect_name());
    if (bracketed) expect(U")");
    if (!bracketed && take(U".")) item = node(Expression::kAttribute, std::move(item), expect_name());
    if (tuple.operands.empty() && !sees(U",")) return item;
    add(tuple, std::move(item));
  } while (take(U",") && !sees(U"in") && !sees(U")"));
  return tuple;
}

Expression ExpressionParser::expression() {
  const Nesting nesting(nesting_, kMaxNesting);
  const std::size_t unconditional = unknown_.size();
  Expression result = disjunction();
  while (take(U"if")) {
    result = node(Expression::kConditional, disjunction(), std::move(result));
    add(result, take(U"else") ? expression() : leaf(Expression::kConstant, Value::undefined(U"else")));
    unknown_.resize(unconditional);
  }
  return result;
}

Expression ExpressionParser::disjunction() {
  Expression result = conjunction();
  while (take(U"or")) result = node(Expression::kOr, std::move(result), conjunction());
  return result;
}

Expression ExpressionParser::conjunction() {
  Expression result = negation();
  while (take(U"and")) result = node(Expression::kAnd, std::move(result), negation());
  return result;
}

Expression ExpressionParser::negation() {
  if (!take(U"not")) return comparison();
  const Nesting nesting(nesting_, kMaxNesting);
  return node(Expression::kNot, negation());
}

std::optional<Operator> ExpressionParser::take_operator(int precedence) {
  if (precedence == kComparison && sees(U"in", 1) && take(U"not") && take(U"in")) return Operator::kNotIn;
  for (const auto& candidate : kOperators) {
    if (candidate.precedence == precedence && take(candidate.symbol)) return candidate.operation;
  }
  return std::nullopt;
}

Expression ExpressionParser::comparison() {
  Expression first = binary(kSum);
  std::optional<Operator> which = take_operator(kComparison);
  if (!which) return first;
  Expression chain = node(Expression::kComparison, std::move(first));
  for (; which; which = take_operator(kComparison)) {
    Expression link = node(Expression::kOperation, binary(kSum));
    link.operation = *which;
    add(chain, std::move(link));
  }
  return chain;
}

Expression ExpressionParser::binary(int precedence) {
  if (precedence == kUnary) return filters_and_tests(unary());
  Expression result = binary(precedence + 1);
  while (const std::optional<Operator> which = take_operator(precedence))
    result = operation(*which, std::move(result), binary(precedence + 1));
  return result;
}

Expression ExpressionParser::unary() {
  const bool negative = take(U"-");
  if (!negative && !take(U"+")) return postfix(primary());
  const Nesting nesting(nesting_, kMaxNesting);
  return node(Expression::kSign, unary(), negative ? -1 : 1);
}

Expression ExpressionParser::filters_and_tests(Expression subject) {
  while (sees(U"|") || sees(U"is") || sees(U"(")) {
    subject = take(U"|")    ? filter(std::move(subject))
              : take(U"is") ? test(std::move(subject))
                            : call_of(std::move(subject));
  }
  return subject;
}

Expression ExpressionParser::filter(Expression subject) {
  Expression result = node(Expression::kFilter, std::move(subject), expect_name());
  if (find_filter(result.value.text()) == nullptr) unknown_.push_back(leaf(result.kind, result.value));
  if (sees(U"(")) add_arguments(result);
  return result;
}

Expression ExpressionParser::test(Expression subject) {
  const bool negated = take(U"not");
  Expression result = node(Expression::kTest, std::move(subject), expect_name());
  if (find_test(result.value.text()) == nullptr) unknown_.push_back(leaf(result.kind, result.value));
  // One argument needs no brackets: `x is divisibleby 3`.
  const bool sees_name = peek().kind == Token::kName && !sees(U"else") && !sees(U"or") && !sees(U"and");
  if (sees(U"(")) {
    add_arguments(result);
  } else if (sees_name || peek().kind == Token::kLiteral || sees(U"[") || sees(U"{")) {
    add(result, postfix(primary()));
  }
  if (negated) return node(Expression::kNot, std::move(result));
  return result;
}

Expression ExpressionParser::postfix(Expression subject) {
  while (true) {
    if (sees(U"(")) {
      subject = call_of(std::move(subject));
    } else if (take(U"[")) {
      subject = subscript(std::move(subject));
    } else if (!take(U".")) {
      return subject;
    } else if (peek().value.is(Value::kInteger)) {
      subject = node(Expression::kItem, std::move(subject), leaf(Expression::kConstant, next().value));
    } else {
      subject = node(Expression::kAttribute, std::move(subject), expect_name());
    }
  }
}

Expression ExpressionParser::subscript(Expression subject) {
  const auto part = [&] { return sees(U":") || sees(U"]") ? leaf(Expression::kConstant, {}) : expression(); };
  Expression result = node(Expression::kItem, std::move(subject), part());
  if (take(U":")) {
    result.kind = Expression::kSlice;
    add(result, part());
    add(result, take(U":") ? part() : leaf(Expression::kConstant, {}));
  }
  expect(U"]");
  return result;
}

Expression ExpressionParser::call_of(Expression function) {
  Expression call = node(Expression::kCall, std::move(function));
  add_arguments(call);
  return call;
}

void ExpressionParser::add_arguments(Expression& call) {
  expect(U"(");
  while (!take(U")")) {
    if (sees(U"*") || sees(U"**")) {
      const Expression::Kind kind =
          next().value.length() == 1 ? Expression::kSpread : Expression::kSpreadNamed;
      add(call, node(kind, expression()));
    } else if (sees(U"=", 1)) {
      const Value name = expect_name();
      next();
      add(call, node(Expression::kKeyword, expression(), name));
    } else {
      add(call, expression());
    }
    if (!sees(U")")) expect(U",");
  }
}

Expression ExpressionParser::primary() {
  if (take(U"true") || take(U"True")) return leaf(Expression::kConstant, true);
  if (take(U"false") || take(U"False")) return leaf(Expression::kConstant, false);
  if (take(U"none") || take(U"None")) return leaf(Expression::kConstant, {});
  if (peek().kind == Token::kName) {
    varargs_read_ += sees(U"varargs") ? 1 : 0;
    kwargs_read_ += sees(U"kwargs") ? 1 : 0;
    return leaf(Expression::kVariable, next().value);
  }
  if (peek().kind == Token::kLiteral) {
    if (!peek().value.is(Value::kString)) return leaf(Expression::kConstant, next().value);
    Text text;  // neighbouring strings are one
    while (peek().kind == Token::kLiteral && peek().value.is(Value::kString)) text += next().value.text();
    return leaf(Expression::kConstant, std::move(text));
  }
  if (take(U"[")) return display(Expression::kList, U"]");
  if (take(U"{")) return display(Expression::kDict, U"}");
  if (!take(U"(")) unexpected("an expression");
  Expression inner = sees(U")") ? leaf(Expression::kTuple, {}) : expression_or_tuple();
  expect(U")");
  return inner;
}

Expression ExpressionParser::display(Expression::Kind kind, TextView closer) {
  Expression result = leaf(kind, {});
  while (!take(closer)) {
    add(result, expression());
    if (kind == Expression::kDict) {
      expect(U":");
      add(result, expression());
    }
    if (!sees(closer)) expect(U",");
  }
  return result;
}

}  // namespace polyrope::vlm::jinja
