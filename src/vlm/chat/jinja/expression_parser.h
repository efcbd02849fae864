#pragma once

#include <algorithm>
#include <vector>

#include "vlm/chat/jinja/lexer.h"
#include "vlm/chat/jinja/syntax.h"

namespace polyrope::vlm::jinja {

/// A recursive-descent parser of Jinja's expressions, and the cursor over the tokens.
class ExpressionParser {
 protected:
  static constexpr int kMaxNesting = 200;

  ExpressionParser(std::vector<Token> tokens, int& line) : line_(line), tokens_(std::move(tokens)) {}

  const Token& peek(std::size_t ahead = 0) const {
    return tokens_[std::min(at_ + ahead, tokens_.size() - 1)];
  }
  const Token& next();
  /// Whether that token is this name or symbol.
  bool sees(TextView word, std::size_t ahead = 0) const;
  bool take(TextView word);
  void expect(TextView word);
  Value expect_name();
  [[noreturn]] void unexpected(std::string_view wanted);

  Expression leaf(Expression::Kind kind, Value value) const;
  Expression expression();
  /// One expression, or several with commas between them. With no `conditional`, it ends at an `if`.
  Expression expression_or_tuple(bool conditional = true);
  /// What a for loop or `set` assigns to: names, tuples of them, and attributes of a namespace.
  Expression target();
  /// A filter's name and arguments, after its bar.
  Expression filter(Expression subject);

  /// Of the token that was last taken.
  int& line_;
  /// How many variables of this name have been read so far.
  int varargs_read_ = 0;
  int kwargs_read_ = 0;
  /// Filters and tests that do not exist. As in Jinja, one under a condition is refused only if it is
  /// reached.
  std::vector<Expression> unknown_;
  int nesting_ = 0;

 private:
  Expression node(Expression::Kind kind, Expression first, Value name = {}) const;
  Expression node(Expression::Kind kind, Expression first, Expression second) const;
  Expression operation(Operator which, Expression first, Expression second) const;
  static void add(Expression& parent, Expression operand);

  Expression disjunction();
  Expression conjunction();
  Expression negation();
  Expression comparison();
  std::optional<Operator> take_operator(int precedence);
  Expression binary(int precedence);
  Expression unary();
  Expression filters_and_tests(Expression subject);
  Expression test(Expression subject);
  Expression postfix(Expression subject);
  Expression subscript(Expression subject);
  Expression call_of(Expression function);
  void add_arguments(Expression& call);
  Expression primary();
  Expression display(Expression::Kind kind, TextView closer);

  std::vector<Token> tokens_;
  std::size_t at_ = 0;
};

}  // namespace polyrope::vlm::jinja
