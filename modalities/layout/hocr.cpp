#include <algorithm>

#include "layout/readers.h"

namespace polyrope::layout {
namespace {

bool has_class(pugi::xml_node node, std::string_view name) {
  const std::string classes = collapsed(node.attribute("class").value());
  const std::vector<std::string_view> names = split(classes, ' ');
  return std::ranges::contains(names, name);
}

/// The value of one property of a title such as: image "a;b.png"; bbox 0 0 640 480
std::string_view property_of(pugi::xml_node node, std::string_view name) {
  const std::string_view title = node.attribute("title").value();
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

/// Tesseract can list the other readings of each character inside a word. They have no box.
bool is_alternative(pugi::xml_node node) {
  return has_class(node, "ocr_symbol") ||
         (has_class(node, "ocrx_cinfo") && property_of(node, "x_bboxes").empty());
}

void append_text(pugi::xml_node node, bool one_word, std::string& text) {
  text += one_word ? trimmed(node.value()) : node.value();
  for (const pugi::xml_node child : node.children()) {
    if (!is_alternative(child)) append_text(child, one_word, text);
  }
}

class HocrReader {
 public:
  explicit HocrReader(const Xml& xml) : xml_(xml) {}

  std::vector<Draft> read() {
    visit(xml_.root());
    require(!pages_.empty(), "the XML is neither an Android <hierarchy> nor hOCR with an ocr_page");
    return std::move(pages_);
  }

 private:
  Box box_of(pugi::xml_node node) const { return xml_.box_in(node, "bbox", property_of(node, "bbox")); }

  void add(pugi::xml_node node, const std::string& role) {
    if (pages_.empty()) fail("{}: a {} comes before any ocr_page", xml_.place_of(node), role);
    require_few_elements(++count_);
    std::string text;
    append_text(node, role == "word", text);
    pages_.back().add_word(box_of(node), collapsed(Xml::whole_characters(text)), role);
  }

  /// Returns whether it found an element.
  bool visit(pugi::xml_node node) {
    if (node.type() != pugi::node_element) return false;
    if (has_class(node, "ocrx_word") || has_class(node, "ocr_word")) {
      add(node, "word");
      return true;
    }
    if (has_class(node, "ocr_page")) {
      require_few_elements(++count_);
      pages_.emplace_back(Draft{.stored_pixels = true}).reach(box_of(node));
    }
    bool found = false;
    for (const pugi::xml_node child : node.children()) found |= visit(child);
    // Some engines stop at lines.
    if (found || !has_class(node, "ocr_line")) return found;
    add(node, "line");
    return true;
  }

  const Xml& xml_;
  std::vector<Draft> pages_;
  std::size_t count_ = 0;  // of pages and elements
};

}  // namespace

std::vector<Draft> read_hocr(const Xml& xml) { return HocrReader(xml).read(); }

}  // namespace polyrope::layout
