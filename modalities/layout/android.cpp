// uiautomator's dump, whose tags are <node>, and Appium's page source, whose tags are class names. A dump of
// all windows wraps each <hierarchy> in <displays>, <display> and <window>.

#include "layout/paint_order.h"
#include "layout/readers.h"

namespace polyrope::layout {
namespace {

bool has_tag(pugi::xml_node node, std::string_view name) { return node.name() == name; }

class AndroidReader {
 public:
  explicit AndroidReader(const Xml& xml) : xml_(xml) {}

  Draft read(pugi::xml_node screen) {
    add_children(screen, std::nullopt, "");
    if (screen.attribute("width") || screen.attribute("height")) {
      // Appium leaves the system's bars out of it.
      add_window({0, 0, xml_.number(screen, "width"), xml_.number(screen, "height")});
    }
    stack_for_taps();
    return std::move(draft_);
  }

 private:
  void add_window(const Box& box) {
    draft_.reach(box);
    if (!box.empty() && (box.left <= 0 || box.top <= 0)) draft_.extent = Extent::kAtLeast;
  }

  bool takes_taps(pugi::xml_node node) const {
    return xml_.flag(node, "clickable", false) || xml_.flag(node, "long-clickable", false) ||
           xml_.flag(node, "checkable", false);
  }

  LayoutElement element_of(pugi::xml_node node, std::optional<Index> parent,
                           std::string_view password) const {
    const std::string_view type = trimmed(node.attribute("class").as_string(node.name()));
    LayoutElement element{.role = Xml::whole_characters(type.substr(type.rfind('.') + 1)),
                          .parent = parent,
                          .id = Xml::text(node, "resource-id"),
                          .focused = xml_.flag(node, "focused", false),
                          .enabled = xml_.flag(node, "enabled", true)};
    // Appium adds a toast without saying where it is.
    if (node.attribute("bounds") || element.role != "Toast")
      element.box = box_in("bounds", node.attribute("bounds").value(), [&] { return xml_.place_of(node); });
    for (const char* name : {"text", "content-desc"}) {
      if (element.text.empty()) element.text = Xml::text(node, name);
      if (!password.empty() && element.text.contains(password)) element.text.clear();
    }
    if (element.text.empty()) element.text = Xml::text(node, "hint");
    const bool checked = xml_.flag(node, "checked", false);
    if (checked || xml_.flag(node, "checkable", false)) element.checked = checked;
    return element;
  }

  /// Among its siblings. Windows that state no layer are in no known order, so the smaller is taken to be on
  /// top.
  double drawing_order(pugi::xml_node node, const LayoutElement& element) const {
    if (node.attribute("layer")) return xml_.number(node, "layer");
    if (!element.parent) return -element.box.size().area();
    return node.attribute("drawing-order") ? xml_.number(node, "drawing-order") : 0;
  }

  /// `password` is the text of the password field around the node, which its parts may repeat.
  void add_children(pugi::xml_node node, std::optional<Index> parent, std::string_view password) {
    for (const pugi::xml_node child : node.children()) {
      if (child.type() != pugi::node_element) continue;
      if (has_tag(child, "hierarchy")) {
        add_children(child, parent, password);
        continue;
      }
      const std::string own = xml_.flag(child, "password", false) ? Xml::text(child, "text") : "";
      const std::string_view withheld = own.empty() ? password : own;
      LayoutElement element = element_of(child, parent, withheld);
      const bool clickable = takes_taps(child);
      element.interactive = clickable && element.enabled;
      if (!parent) add_window(element.box);
      stack_.push_back({.context = parent, .order = drawing_order(child, element)});
      // A disabled control swallows its taps, and so does a window.
      receivers_.push_back(clickable || has_tag(child, "window") ? std::ssize(receivers_)
                           : parent                              ? receivers_[*parent]
                                                                 : std::optional<Index>());
      const bool shown = xml_.flag(child, "displayed", true) && xml_.flag(child, "visible-to-user", true);
      const Index index = draft_.add(std::move(element), shown ? Fate::kShown : Fate::kHidden,
                                     [&] { return xml_.place_of(child); });
      add_children(child, index, withheld);
    }
  }

  /// A tap passes through a view that does not take it, so each view is as high as the one that does.
  void stack_for_taps() {
    const std::vector<Index> drawn = paint_sequence(stack_);
    std::vector<double> heights(drawn.size());
    for (std::size_t i = 0; i < drawn.size(); ++i) heights[drawn[i]] = i;
    for (std::size_t i = 0; i < stack_.size(); ++i)
      stack_[i] = {.phase = receivers_[i].has_value(), .order = heights[receivers_[i].value_or(i)]};
    // A view that is disabled but not clickable lets taps through too, and so do its parts.
    std::vector<bool> passes(stack_.size());
    for (Index i = 0; i < std::ssize(passes); ++i) {
      const LayoutElement& view = draft_.elements[i];
      passes[i] = receivers_[i] && receivers_[i] != i && (!view.enabled || passes[*view.parent]);
    }
    std::vector<Index> bottom_up = paint_sequence(stack_);
    std::erase_if(bottom_up, [&](Index i) { return passes[i]; });
    draft_.stack_boxes(bottom_up);
  }

  const Xml& xml_;
  Draft draft_{.extent = Extent::kFloating};
  std::vector<Stacked> stack_;
  std::vector<std::optional<Index>> receivers_;
};

}  // namespace

std::vector<Draft> read_android(const Xml& xml) {
  const pugi::xml_node root = xml.root();
  if (!has_tag(root, "displays")) return one_page(AndroidReader(xml).read(root));
  std::vector<Draft> screens;
  std::size_t count = 0;
  for (const pugi::xml_node display : root.children("display")) {
    screens.push_back(AndroidReader(xml).read(display));
    require_few_elements(count += 1 + screens.back().elements.size());
  }
  if (screens.empty()) fail("{}: <displays> holds no <display>", xml.place_of(root));
  return screens;
}

}  // namespace polyrope::layout
