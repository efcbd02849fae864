// The page source of Appium's XCUITest driver and of WebDriverAgent. Its units are points.

#include "layout/paint_order.h"
#include "layout/readers.h"

namespace polyrope::layout {
namespace {

bool is_ios_text_field(std::string_view type) {
  return among(type, {"TextField", "SearchField", "TextView"});
}
bool is_ios_toggle(std::string_view type) {
  return among(type, {"Switch", "Toggle", "CheckBox", "RadioButton"});
}

/// The source does not say what takes taps, so an element's type and its accessibility traits do.
bool is_ios_control(std::string_view type, std::string_view traits) {
  return is_ios_text_field(type) || is_ios_toggle(type) ||
         among(type, {"Button", "Link", "Cell", "SecureTextField", "Key", "Icon", "Tab", "MenuItem", "Slider",
                      "Stepper", "PickerWheel", "PageIndicator"}) ||
         traits.contains("Button") || traits.contains("Link");
}

/// The source is in reading order, so a bar comes before the content that scrolls under it.
int ios_layer(std::string_view type) {
  if (among(type, {"NavigationBar", "TabBar", "Toolbar"})) return 1;
  if (among(type, {"Alert", "Sheet", "Popover"})) return 2;
  return type == "Keyboard" ? 3 : 0;
}

class IosReader {
 public:
  explicit IosReader(const Xml& xml) : xml_(xml) {}

  Draft read() {
    const pugi::xml_node root = xml_.root();
    add_children(root.name() == std::string_view("AppiumAUT") ? root : root.parent(), std::nullopt);
    draft_.stack_boxes(paint_sequence(stack_));
    // An alert or a sheet is modal, so it takes the taps on all of the screen.
    for (HitRegion& region : draft_.hit_regions) {
      if (among(draft_.elements[*region.element].role, {"Alert", "Sheet"})) region.box = Box::of(draft_.size);
    }
    return std::move(draft_);
  }

 private:
  LayoutElement element_of(pugi::xml_node node, std::optional<Index> parent) const {
    std::string_view type = trimmed(node.attribute("type").as_string(node.name()));
    if (type.starts_with(kIosTypePrefix)) type.remove_prefix(kIosTypePrefix.size());
    LayoutElement element{.role = Xml::whole_characters(type),
                          .parent = parent,
                          .id = Xml::text(node, "name"),
                          .focused = xml_.flag(node, "focused", false),
                          .enabled = xml_.flag(node, "enabled", true)};
    element.interactive = element.enabled && is_ios_control(type, node.attribute("traits").value());
    // The value of a SecureTextField is never read.
    const std::string value = type == "SecureTextField" ? "" : Xml::text(node, "value");
    if (is_ios_toggle(type)) element.checked = value == "1";
    if (is_ios_text_field(type) || among(type, {"StaticText", "PickerWheel"})) element.text = value;
    for (const char* name : {"label", "placeholderValue"}) {
      if (element.text.empty()) element.text = Xml::text(node, name);
    }
    return element;
  }

  /// Within a layer a tap goes to the smallest control, through whatever is no control.
  Stacked stacked(const LayoutElement& element) const {
    Stacked place =
        element.parent ? stack_[*element.parent] : Stacked{.order = -kMaxCoordinate * kMaxCoordinate};
    const int layer = ios_layer(element.role);
    if (element.interactive || layer > place.phase) place.order = -element.box.size().area();
    place.phase = std::max(place.phase, layer);
    return place;
  }

  void add_children(pugi::xml_node node, std::optional<Index> parent) {
    for (const pugi::xml_node child : node.children()) {
      if (child.type() != pugi::node_element) continue;
      LayoutElement element = element_of(child, parent);
      const bool shown = xml_.flag(child, "visible", true);
      // What is not on screen may have an infinite frame.
      if (shown || !parent) element.box = xml_.rectangle(child, {"x", "y", "width", "height"});
      if (!parent || (draft_.size.empty() && element.role == "Window")) draft_.reach(element.box);
      stack_.push_back(stacked(element));
      add_children(child, draft_.add(std::move(element), shown ? Fate::kShown : Fate::kHidden,
                                     [&] { return xml_.place_of(child); }));
    }
  }

  const Xml& xml_;
  Draft draft_;
  std::vector<Stacked> stack_;
};

}  // namespace

Draft read_ios(const Xml& xml) { return IosReader(xml).read(); }

}  // namespace polyrope::layout
