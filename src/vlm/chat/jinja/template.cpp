#include "vlm/chat/jinja/template.h"

#include "base/require.h"
#include "vlm/chat/jinja/evaluator.h"
#include "vlm/chat/jinja/unsupported.h"

namespace polyrope::vlm::jinja {
namespace {

/// Returns work(line), and puts the line that it had reached before the message of any Error.
template <class Work>
auto naming_line(const Work& work) {
  int line = 1;
  try {
    return work(line);
  } catch (const Unsupported& error) {
    unsupported("line {}: {}", line, error.what());
  } catch (const Error& error) {
    fail("line {}: {}", line, error.what());
  }
}

}  // namespace

Template::Template(std::string_view source) {
  require(source.size() <= kMaxBytes, "the template has {} bytes, past the limit of {}", source.size(),
          kMaxBytes);
  body_ = std::make_shared<Body>(naming_line([&](int& line) { return parse(source, line); }));
}

Text Template::render(const Dict& variables, const Limits& limits) const {
  return naming_line([&](int& line) {
    const Budget budget(limits);
    return Evaluator(line).render(*body_, {.variables = variables});
  });
}

}  // namespace polyrope::vlm::jinja
