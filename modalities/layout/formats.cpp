// Tells a file's format from its content.

#include "layout/ax_tree.h"
#include "layout/readers.h"

namespace polyrope::layout {
namespace {

constexpr auto kAbsent = std::string_view::npos;

/// The name in the first start tag, after any declarations and comments.
std::string_view root_tag(std::string_view text) {
  std::size_t at = text.find('<');
  while (at != kAbsent && among(text.substr(at, 2), {"<?", "<!"}))
    at = text.find('<', text.substr(at).starts_with("<!--") ? text.find("-->", at) : at + 1);
  if (at == kAbsent) return {};
  return local_name(text.substr(at + 1, text.find_first_of("/> \t\n", at) - at - 1));
}

std::vector<Draft> read_markup(std::string_view text, const Screenshot& screenshot) {
  const std::string_view root = root_tag(text);
  if (among(root, {"hierarchy", "displays"})) return read_android(Xml(text));
  if (root == "AppiumAUT" || root.starts_with(kIosTypePrefix)) return one_page(read_ios(Xml(text)));
  if (lower_case(root) == "alto") return read_alto(Xml(text), screenshot);
  return text.contains("<doc>") ? read_poppler(text, screenshot) : read_hocr(text);
}

nlohmann::json parse_what_is_read(std::string_view text, const AxTree& ax_tree) {
  try {
    if (ax_tree.present()) {
      const auto [begin, end] = ax_tree.place();
      return parse_layout_json(fmt::format("{}[]{}", text.substr(0, begin), text.substr(end)));
    }
    if (text.contains("\"rec_polys\":"))
      return parse_layout_json(without_members(text, {"dt_polys", "rec_boxes", "rec_scores"}));
  } catch (const Error&) {
    return parse_layout_json(text);  // for an error with the file's own line numbers
  }
  return parse_layout_json(text);
}

AxTree ax_tree_in(std::string_view text) {
  try {
    return AxTree(text.contains("\"documents\"") ? text : "");
  } catch (const Error&) {
    parse_layout_json(text);  // which has the better message if this is not JSON at all
    throw;
  }
}

std::vector<Draft> read_json(std::string_view text, const Screenshot& screenshot) {
  const AxTree ax_tree = ax_tree_in(text);
  const nlohmann::json json = parse_what_is_read(text, ax_tree);
  Field document(json);
  if (document.is_object()) document = document["result"] | document;  // a whole DevTools message
  if (document.is_object() && !document["elements"]) {
    if (document["documents"]) return one_page(read_snapshot(document, ax_tree, screenshot));
    require(!document["nodes"],
            "an accessibility tree has no boxes: save it in one object with DOMSnapshot.captureSnapshot's "
            "result");
    // WebDriver's reply to a request for the page source.
    if (document["value"].is_string()) return read_markup(document["value"].as<std::string>(), screenshot);
  }
  return is_paddle(document) ? read_paddle(document, screenshot)
                             : one_page(read_box_list(document, screenshot));
}

/// PaddleOCR 2's results as Python prints them, in which a tuple follows each polygon.
bool is_printed_paddle(std::string_view text) {
  const std::size_t tuple = text.find_first_of("'\"", text.find("[["));
  if (tuple == kAbsent || text[tuple - 1] != '(') return false;
  return trimmed(text.substr(0, tuple - 1)).ends_with("]],");
}

}  // namespace

std::vector<Draft> read_drafts(std::string_view text, const Screenshot& screenshot) {
  const std::string_view start = trimmed(text), first_line = start.substr(0, start.find('\n'));
  require(!start.empty(), "the file is empty");
  if (start[0] == '<') return read_markup(text, screenshot);
  if (is_paddle_log(first_line) || (start[0] == '[' && is_printed_paddle(start)))
    return read_json(printed_lists_as_json(text), screenshot);
  if (start[0] == '[' || start[0] == '{') return read_json(text, screenshot);
  if (first_line.contains("\t[")) {
    const nlohmann::json images = parse_layout_json(lines_as_json(text, "\t[", "NAME<tab>[...]"));
    return read_paddle(Field(images), screenshot);
  }
  if (start.starts_with("icon "))
    return read_json(lines_as_json(text, "{", "icon 0: {'type': 'text', ...}"), screenshot);
  // adb and uiautomator print their messages before the dump.
  const std::size_t dump = std::min(text.find("<displays"), text.find("<hierarchy"));
  return dump == kAbsent || first_line.contains('\t') ? read_tesseract(text) : read_android(Xml(text, dump));
}

}  // namespace polyrope::layout
