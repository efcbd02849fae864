#include "layout/html.h"

#include <libxml/HTMLparser.h>
#include <libxml/SAX2.h>

#include <exception>
#include <memory>

#include "layout/readers.h"

namespace polyrope::layout {
namespace {

/// HTML has no syntax errors, so this element is appended, to show what is still open where the file ends.
constexpr std::string_view kEndMark = "end-of-file";

/// HTML reads &#128; to &#159; as Windows-1252 does, where libxml2 gives control characters.
std::string with_windows_1252(std::string text) {
  constexpr std::wstring_view kCharacters = L"€\u0081‚ƒ„…†‡ˆ‰Š‹Œ\u008DŽ\u008F\u0090‘’“”•–—˜™š›œ\u009DžŸ";
  if (!text.contains('\xC2')) return text;
  std::wstring wide = pugi::as_wide(text);
  for (wchar_t& c : wide) c = c >= 0x80 && c < 0xA0 ? kCharacters[c - 0x80] : c;
  return pugi::as_utf8(wide);
}

class HtmlParser {
 public:
  explicit HtmlParser(HtmlHandler& handler) : handler_(handler) {}

  void parse(std::string_view text) {
    if (const std::size_t zero = text.find('\0'); zero != std::string_view::npos)
      fail("not valid HTML: {} is a zero byte", place_at(text, zero));
    const std::string marked = fmt::format("{}<{}>", text, kEndMark);
    if (!context_) throw std::bad_alloc();
    context_->_private = this;
    *context_->sax = callbacks();
    htmlCtxtReadMemory(context_.get(), marked.data(), marked.size(), nullptr, "UTF-8",
                       HTML_PARSE_NONET | HTML_PARSE_IGNORE_ENC | int{XML_PARSE_HUGE});
    if (failure_) std::rethrow_exception(failure_);
    if (!ended_) fail("{}: the file is cut short inside a tag", place_at(text, text.size()));
  }

 private:
  /// No exception may pass through libxml2.
  template <class Call>
  static void guarded(void* context, const Call& call) {
    auto& parser = *static_cast<HtmlParser*>(static_cast<htmlParserCtxt*>(context)->_private);
    try {
      if (!parser.failure_) call(parser);
    } catch (...) {
      parser.failure_ = std::current_exception();
      xmlStopParser(parser.context_.get());
    }
  }

  static htmlSAXHandler callbacks() {
    htmlSAXHandler sax{.initialized = XML_SAX2_MAGIC};
    sax.startElement = [](void* context, const xmlChar* name, const xmlChar** attributes) {
      guarded(context, [&](HtmlParser& parser) {
        parser.open({reinterpret_cast<const char*>(name), reinterpret_cast<const char* const*>(attributes),
                     xmlSAX2GetLineNumber(context)});
      });
    };
    sax.endElement = [](void* context, const xmlChar*) {
      guarded(context, [](HtmlParser& parser) { parser.close(); });
    };
    sax.characters = sax.ignorableWhitespace = [](void* context, const xmlChar* text, int length) {
      guarded(context,
              [&](HtmlParser& parser) { parser.run_.append(reinterpret_cast<const char*>(text), length); });
    };
    sax.cdataBlock = [](void*, const xmlChar*, int) {};  // scripts and styles
    // libxml2 skips a reference to half an emoji, which whole_characters() can join with the other half.
    sax.serror = [](void* context, auto* error) {
      const int code = error->int1;
      if (error->code != XML_ERR_INVALID_CHAR || code < 0xD800 || code > 0xDFFF) return;
      guarded(context, [&](HtmlParser& parser) { parser.run_ += pugi::as_utf8(std::wstring(1, code)); });
    };
    return sax;
  }

  void open(const HtmlTag& tag) {
    flush();
    if (tag.name == kEndMark) {
      // The end tags of these are optional.
      ended_ = true;
      for (const HtmlTag& unclosed : open_tags_) {
        if (among(unclosed.name, {"html", "body", "p", kEndMark})) continue;
        fail("{}: the file is cut short: this <{:.80}> is never closed", unclosed.place(), unclosed.name);
      }
    }
    if (std::ssize(open_tags_) > kMaxLayoutDepth) Draft::fail_too_deep(tag.place());
    open_tags_.push_back({.name = tag.name, .line = tag.line});
    handler_.open(tag);
  }

  void close() {
    flush();
    if (open_tags_.empty()) return;
    open_tags_.pop_back();
    handler_.close();
  }

  void flush() {
    if (!run_.empty()) handler_.text(with_windows_1252(Xml::whole_characters(run_)));
    run_.clear();
  }

  HtmlHandler& handler_;
  std::unique_ptr<htmlParserCtxt, decltype(&htmlFreeParserCtxt)> context_{htmlNewParserCtxt(),
                                                                          htmlFreeParserCtxt};
  std::vector<HtmlTag> open_tags_;  // the context owns their names
  std::string run_;
  bool ended_ = false;
  std::exception_ptr failure_;
};

}  // namespace

std::string_view HtmlTag::operator[](std::string_view attribute) const {
  for (const char* const* pair = attributes; pair != nullptr && pair[0] != nullptr; pair += 2) {
    if (attribute == pair[0] && pair[1] != nullptr) return pair[1];
  }
  return {};
}

std::string HtmlTag::place() const { return fmt::format("line {}", line); }

void parse_html(std::string_view text, HtmlHandler& handler) {
  [[maybe_unused]] static const bool initialized = (xmlInitParser(), true);  // once, whatever the threads
  HtmlParser(handler).parse(text);
}

}  // namespace polyrope::layout
