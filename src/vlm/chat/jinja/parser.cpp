// The parser of statements: what stands between {% and %}.

#include "base/require.h"
#include "vlm/chat/jinja/builtins.h"
#include "vlm/chat/jinja/expression_parser.h"

namespace polyrope::vlm::jinja {
namespace {

class Parser : ExpressionParser {
 public:
  Parser(std::string_view source, int& line) : ExpressionParser(tokenize(source, line), line) {}

  Body run() {
    Body body = statements({});
    for (const Expression& use : unknown_) {
      line_ = use.line;
      (use.kind == Expression::kFilter ? filter_named : test_named)(use.value.text());
    }
    declare_locals(body);
    return body;
  }

 private:
  /// Reads up to the name of a tag that is among `ends`, or with none to the end of the template.
  Body statements(std::initializer_list<TextView> ends) {
    const Nesting nesting(nesting_, kMaxNesting);
    const int opened_at = line_;
    Body body;
    while (peek().kind != Token::kEnd) {
      if (peek().kind == Token::kData) {
        body.push_back({.line = peek().line, .value = leaf(Expression::kConstant, next().value)});
      } else if (take(U"{{")) {
        body.push_back({.line = line_, .value = expression_or_tuple()});
        expect(U"}}");
      } else {
        expect(U"{%");
        if (std::any_of(ends.begin(), ends.end(), [&](TextView end) { return sees(end); })) return body;
        read_statement(body.emplace_back());
        expect(U"%}");
      }
    }
    line_ = opened_at;
    if (ends.size() > 0) fail("this block has no '{}'", to_utf8(ends.end()[-1]));
    return body;
  }

  /// Closes the opening tag, and reads what it holds.
  Body block(std::initializer_list<TextView> ends) {
    take(U":");
    expect(U"%}");
    return statements(ends);
  }

  Body block_until(TextView end) {
    Body body = block({end});
    next();
    return body;
  }

  /// A block whose text is captured, so that `break` cannot leave it.
  Body captured_until(TextView end) {
    const bool outer = std::exchange(in_loop_, false);
    Body body = block_until(end);
    in_loop_ = outer;
    return body;
  }

  void read_statement(Statement& statement) {
    const Text tag = expect_name().text();
    statement.line = line_;
    if (tag == U"if") return read_if(statement);
    if (tag == U"for") return read_for(statement);
    if (tag == U"set") return read_set(statement);
    if (tag == U"macro") return read_macro(statement);
    if (tag == U"call") return read_call(statement);
    if (tag == U"with") return read_with(statement);
    if (tag == U"filter") {
      statement.value = filters(filter(leaf(Expression::kVariable, kBlockText)));
      statement.body = captured_until(U"endfilter");
    } else if (tag == U"generation") {
      // transformers' own tag. It marks the assistant's text for training, and prints it unchanged.
      statement.kind = Statement::kWith;
      statement.body = captured_until(U"endgeneration");
    } else if (tag == U"print") {
      statement.value = expression();
    } else if (tag == U"break" || tag == U"continue") {
      require(in_loop_, "'{}' is outside a loop", to_utf8(tag));
      statement.kind = tag == U"break" ? Statement::kBreak : Statement::kContinue;
    } else {
      const bool closes = tag.starts_with(U"end") || tag == U"else" || tag == U"elif";
      fail("the tag '{:.80}' is {}", to_utf8(tag), closes ? "not expected here" : "not supported");
    }
  }

  void read_if(Statement& statement) {
    const Nesting nesting(nesting_, kMaxNesting);
    const std::size_t unconditional = unknown_.size();
    statement.kind = Statement::kIf;
    statement.value = expression_or_tuple(/*conditional=*/false);
    statement.body = block({U"elif", U"else", U"endif"});
    if (take(U"elif")) {
      read_if(statement.otherwise.emplace_back(Statement{.line = line_}));
    } else if (next().value.text() == U"else") {
      statement.otherwise = block_until(U"endif");
    }
    unknown_.resize(unconditional);
  }

  void read_for(Statement& statement) {
    statement.kind = Statement::kFor;
    statement.target = target();
    expect(U"in");
    statement.value = expression_or_tuple(/*conditional=*/false);
    if (take(U"if")) statement.condition = expression();
    statement.recursive = take(U"recursive");
    const bool outer = std::exchange(in_loop_, true);
    statement.body = block({U"else", U"endfor"});
    in_loop_ = outer;
    if (next().value.text() == U"else") statement.otherwise = block_until(U"endfor");
  }

  void read_set(Statement& statement) {
    statement.kind = Statement::kSet;
    statement.target = target();
    if (take(U"=")) {
      statement.value = expression_or_tuple();
    } else {
      statement.value = filters(leaf(Expression::kVariable, kBlockText));
      statement.body = captured_until(U"endset");
    }
  }

  void read_with(Statement& statement) {
    statement.kind = Statement::kWith;
    while (!sees(U"%}")) {
      if (!statement.parameters.empty()) expect(U",");
      statement.parameters.push_back({target()});
      expect(U"=");
      statement.parameters.back().value = expression();
    }
    statement.body = block_until(U"endwith");
  }

  void read_macro(Statement& statement) {
    statement.kind = Statement::kMacro;
    statement.target = leaf(Expression::kVariable, expect_name());
    read_parameters(statement);
    read_macro_body(statement, U"endmacro");
  }

  void read_call(Statement& statement) {
    statement.kind = Statement::kCall;
    if (sees(U"(")) read_parameters(statement);
    statement.value = expression();
    require(statement.value.kind == Expression::kCall, "the tag 'call' needs a call");
    read_macro_body(statement, U"endcall");
  }

  void read_parameters(Statement& statement) {
    expect(U"(");
    while (!take(U")")) {
      statement.parameters.push_back({leaf(Expression::kVariable, expect_name())});
      if (take(U"=")) statement.parameters.back().value = expression();
      if (!sees(U")")) expect(U",");
    }
  }

  void read_macro_body(Statement& statement, TextView end) {
    const int varargs = varargs_read_, kwargs = kwargs_read_;
    statement.body = captured_until(end);
    statement.uses_varargs = varargs_read_ > varargs;
    statement.uses_kwargs = kwargs_read_ > kwargs;
  }

  Expression filters(Expression subject) {
    while (take(U"|")) subject = filter(std::move(subject));
    return subject;
  }

  bool in_loop_ = false;
};

}  // namespace

Body parse(std::string_view source, int& line) { return Parser(source, line).run(); }

}  // namespace polyrope::vlm::jinja
