// ALTO 1 to 4, the XML of libraries' OCR.

#include "layout/readers.h"

namespace polyrope::layout {
namespace {

class AltoReader {
 public:
  AltoReader(const Xml& xml, const Screenshot& screenshot) : xml_(xml), screenshot_(screenshot) {}

  std::vector<Draft> read() {
    visit(xml_.root());
    require(!pages_.empty(), "the ALTO has no Page");
    return std::move(pages_);
  }

 private:
  void visit(pugi::xml_node node) {
    const std::string_view name = local_name(node.name());
    if (name == "MeasurementUnit") unit_ = lower_case(trimmed(node.child_value()));
    if (name == "Page") add_page(node);
    if (name == "TextLine") return add_line(node);
    for (const pugi::xml_node child : node.children()) visit(child);
  }

  void add_page(pugi::xml_node node) {
    require_few_elements(++count_);
    Draft& page = pages_.emplace_back(Draft{.stored_pixels = true});
    if (node.attribute("WIDTH") && node.attribute("HEIGHT"))
      page.size = {xml_.number(node, "WIDTH"), xml_.number(node, "HEIGHT")};
    if (!page.size.empty()) return;
    page.extent = Extent::kUnstated;
    if (screenshot_.size && unit_ != "pixel") {
      fail("{}: the Page needs a WIDTH and a HEIGHT to fit an image, since its unit is {:.80} and not pixel",
           xml_.place_of(node), unit_);
    }
  }

  Box box_of(pugi::xml_node node) const { return xml_.rectangle(node, {"HPOS", "VPOS", "WIDTH", "HEIGHT"}); }

  void add(const Box& box, std::string_view text, const char* role) {
    require_few_elements(++count_);
    pages_.back().add_word(box, text, role);
  }

  /// A word's position is optional. If one lacks it, the whole line is one element.
  void add_line(pugi::xml_node line) {
    if (pages_.empty()) fail("{}: a TextLine comes before any Page", xml_.place_of(line));
    std::vector<LayoutElement> words;
    bool placed = true;
    for (const pugi::xml_node node : line.children()) {
      const std::string_view name = local_name(node.name());
      if (name == "String") {
        if (!node.attribute("CONTENT")) fail("{}: the String has no CONTENT", xml_.place_of(node));
        placed = placed && node.attribute("HPOS");
        words.push_back({.box = placed ? box_of(node) : Box(), .text = Xml::text(node, "CONTENT")});
      } else if (name == "HYP" && !words.empty()) {  // the hyphen at the end of the line
        words.back().text += Xml::text(node, "CONTENT");
        if (node.attribute("HPOS") && node.attribute("WIDTH")) {
          Box& box = words.back().box;
          const double left = xml_.number(node, "HPOS");
          box = hull(box, {left, box.top, left + xml_.number(node, "WIDTH"), box.bottom});
        }
      }
    }
    std::string whole_line;
    for (const LayoutElement& word : words) {
      if (placed) {
        add(word.box, word.text, "word");
      } else {
        whole_line += word.text + ' ';
      }
    }
    if (!placed) add(box_of(line), whole_line, "line");
  }

  const Xml& xml_;
  const Screenshot& screenshot_;
  std::string unit_ = "pixel";
  std::vector<Draft> pages_;
  std::size_t count_ = 0;  // of pages and elements
};

}  // namespace

std::vector<Draft> read_alto(const Xml& xml, const Screenshot& screenshot) {
  return AltoReader(xml, screenshot).read();
}

}  // namespace polyrope::layout
