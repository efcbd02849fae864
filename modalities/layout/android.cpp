// uiautomator's dump, whose tags are all <node>, and Appium's page source, whose tags are class names.

#include "layout/readers.h"

namespace polyrope::layout {
namespace {

class AndroidReader {
 public:
  explicit AndroidReader(const Xml& xml) : xml_(xml) {}

  Draft read() {
    const pugi::xml_node root = xml_.root();
    add_children(root, std::nullopt);
    if (root.attribute("width") || root.attribute("height")) {
      const std::string stated =
          fmt::format("{}x{}", root.attribute("width").value(), root.attribute("height").value());
      const std::vector<double> sides = numbers_in(stated, "x ");
      require(sides.size() == 2, "{}: the screen's size is \"{:.80}\", but must be two numbers",
              xml_.place_of(root), stated);
      // Appium leaves the system's bars out of it.
      add_window({0, 0, sides[0], sides[1]});
    }
    return std::move(draft_);
  }

 private:
  void add_window(const Box& box) {
    draft_.reach(box);
    if (!box.empty() && (box.left <= 0 || box.top <= 0)) draft_.extent = Extent::kAtLeast;
  }

  bool flag(pugi::xml_node node, const char* name, bool usual) const {
    const std::string value = lower_case(trimmed(node.attribute(name).value()));
    if (value.empty()) return usual;
    if (value != "true" && value != "false") {
      fail("{}: {} is \"{:.80}\", but must be true or false", xml_.place_of(node), name, value);
    }
    return value == "true";
  }

  LayoutElement element_of(pugi::xml_node node, std::optional<Index> parent) const {
    const std::string_view type = trimmed(node.attribute("class").as_string(node.name()));
    LayoutElement element{.role = Xml::whole_characters(type.substr(type.rfind('.') + 1)), .parent = parent};
    // Appium adds a toast without saying where it is.
    if (node.attribute("bounds") || element.role != "Toast") {
      element.box = xml_.box_in(node, "bounds", node.attribute("bounds").value());
    }
    for (const char* name : {"text", "content-desc", "hint"}) {
      if (element.text.empty()) element.text = Xml::whole_characters(trimmed(node.attribute(name).value()));
    }
    element.interactive = flag(node, "enabled", true) &&
                          (flag(node, "clickable", false) || flag(node, "long-clickable", false) ||
                           flag(node, "checkable", false));
    return element;
  }

  void add_children(pugi::xml_node node, std::optional<Index> parent) {
    for (const pugi::xml_node child : node.children()) {
      if (child.type() != pugi::node_element) continue;
      const bool shown = flag(child, "displayed", true) && flag(child, "visible-to-user", true);
      const Index index = draft_.add(element_of(child, parent), shown ? Fate::kShown : Fate::kHidden,
                                     [&] { return xml_.place_of(child); });
      if (!parent) add_window(draft_.elements.back().box);
      add_children(child, index);
    }
  }

  const Xml& xml_;
  Draft draft_{.extent = Extent::kFloating};
};

}  // namespace

Draft read_android(const Xml& xml) { return AndroidReader(xml).read(); }

}  // namespace polyrope::layout
