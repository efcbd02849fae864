// hOCR 1.2: HTML whose classes say what an element is, and whose titles hold its properties.

#include <algorithm>

#include "layout/html.h"
#include "layout/readers.h"

namespace polyrope::layout {
namespace {

/// The value of one property of a title such as: image "a;b.png"; bbox 0 0 640 480
std::string_view property_of(const HtmlTag& tag, std::string_view name) {
  const std::string_view title = tag["title"];
  bool quoted = false;
  for (std::size_t start = 0, at = 0; at <= title.size(); ++at) {
    if (at < title.size() && title[at] == '"') quoted = !quoted;
    if (at < title.size() && (quoted || title[at] != ';')) continue;
    const std::string_view property = trimmed(title.substr(start, at - start));
    if (property.substr(0, property.find_first_of(kSpaces)) == name)
      return trimmed(property.substr(name.size()));
    start = at + 1;
  }
  return {};
}

enum class HocrClass { kMarkup, kPage, kBlock, kLine, kWord, kCharacter, kAlternatives };

HocrClass class_of(const HtmlTag& tag) {
  using enum HocrClass;
  const std::string classes = lower_case(collapsed(tag["class"]));
  for (const std::string_view name : split(classes, ' ')) {
    if (among(name, {"ocrx_word", "ocr_word"})) return kWord;
    if (among(name, {"ocrx_cinfo", "ocr_cinfo", "ocr_symbol", "ocr_glyph"})) return kCharacter;
    if (among(name, {"ocr_line", "ocrx_line", "ocr_header", "ocr_footer", "ocr_caption", "ocr_textfloat"}))
      return kLine;
    if (name == "ocr_page") return kPage;
    if (among(name, {"alternatives", "ocr_glyphs"})) return kAlternatives;
    if (name.starts_with("ocr_") || name.starts_with("ocrx_")) return kBlock;
  }
  return kMarkup;
}

/// An element is made of each word. Where an engine stops at lines or blocks, it is made of those.
class HocrReader : public HtmlHandler {
 public:
  std::vector<Draft> pages() && {
    require(!pages_.empty(),
            "the markup has no ocr_page, so it is not hOCR, nor is it Android's <hierarchy>, "
            "Appium's <AppiumAUT>, <alto> or the <doc> of pdftotext -bbox");
    return std::move(pages_);
  }

  void open(const HtmlTag& tag) override {
    using enum HocrClass;
    Open& parent = open_.back();
    Open element{
        .kind = class_of(tag), .line = tag.line, .rejected = parent.rejected, .in_word = parent.in_word};
    // The first reading is the best, and each <del> is a rejected one.
    if (parent.kind == kAlternatives)
      element.rejected |= tag.name == "del" || std::exchange(parent.read, true);
    if (element.kind == kCharacter && element.in_word) {
      // Tesseract can follow a word or a character with the other readings of each character, without boxes.
      const bool boxed = !property_of(tag, "x_bboxes").empty() || !property_of(tag, "bbox").empty();
      element.rejected |= !boxed && spelt_;
      element.unboxed_character = !boxed;
      by_characters_ = true;
    }
    element.unboxed_character |= parent.unboxed_character;
    if (tag.name == "br" && !element.rejected) text_ += ' ';
    element.text_start = text_.size();
    element.count_before = count_;
    if (!element.rejected && !element.in_word && element.kind >= kPage && element.kind <= kWord)
      open_boxed(tag, element);
    open_.push_back(element);
  }

  void text(std::string_view run) override {
    const Open& element = open_.back();
    if (element.rejected || element.kind == HocrClass::kAlternatives) return;
    const bool blank = trimmed(run).empty();
    spelt_ |= !blank && !element.unboxed_character;
    // Inside a word, the space between tags is the file's indentation.
    const bool indented = element.in_word && (by_characters_ || run.contains('\n'));
    text_ += indented ? trimmed(run) : run;
  }

  void close() override {
    const Open element = open_.back();
    open_.pop_back();
    if (!element.box || element.count_before != count_) return;
    const std::string_view said = std::string_view(text_).substr(element.text_start);
    if (element.kind == HocrClass::kBlock && trimmed(said).empty()) return;  // a photo or a rule
    const char* role = element.kind == HocrClass::kWord   ? "word"
                       : element.kind == HocrClass::kLine ? "line"
                                                          : "block";
    require(!pages_.empty(), "line {}: a {} comes before any ocr_page", element.line, role);
    require_few_elements(++count_);
    pages_.back().add_word(*element.box, collapsed(said), role);
  }

 private:
  /// An element whose end tag is still to come.
  struct Open {
    HocrClass kind = HocrClass::kMarkup;
    int line = 0;
    bool rejected = false;
    bool in_word = false;
    bool unboxed_character = false;
    /// Among alternatives: one has been taken.
    bool read = false;
    /// Of a word, a line or a block.
    std::optional<Box> box;
    std::size_t text_start = 0;
    std::size_t count_before = 0;
  };

  void open_boxed(const HtmlTag& tag, Open& element) {
    if (const std::string_view edges = property_of(tag, "bbox"); !edges.empty())
      element.box = box_in("bbox", edges, [&] { return tag.place(); });
    if (element.kind == HocrClass::kPage) {
      require_few_elements(++count_);
      pages_.push_back({.extent = element.box ? Extent::kStated : Extent::kUnstated, .stored_pixels = true});
      pages_.back().reach(std::exchange(element.box, std::nullopt).value_or(Box()));
    } else if (element.box) {
      element.in_word = element.kind == HocrClass::kWord;
      spelt_ = by_characters_ = false;
    } else if (element.kind != HocrClass::kBlock) {
      // Its text goes to the line or the block around it, unless that has been given up for its other words.
      const auto around =
          std::find_if(open_.rbegin(), open_.rend(), [](const Open& each) { return each.box; });
      require(around != open_.rend() && around->count_before == count_, "{}: the title has no bbox",
              tag.place());
    }
  }

  std::vector<Open> open_{1};
  std::string text_;
  // Of the latest word: whether it has text outside unboxed characters, and whether it has characters.
  bool spelt_ = false;
  bool by_characters_ = false;
  std::vector<Draft> pages_;
  std::size_t count_ = 0;  // of pages and elements
};

}  // namespace

std::vector<Draft> read_hocr(std::string_view text) {
  HocrReader reader;
  parse_html(text, reader);
  return std::move(reader).pages();
}

}  // namespace polyrope::layout
