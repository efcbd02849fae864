// A JSON list of boxes: plain, from Playwright, from OmniParser, or as `polyrope layout` prints it.

#include <fmt/format.h>

#include <algorithm>

#include "layout/readers.h"

namespace polyrope::layout {
namespace {

/// A detector's fractions may overshoot 1 a little, and no list of pixels stays below this.
constexpr double kLargestFraction = 1.5;

/// All that an entry may have without a warning. The last two are printed by us and by OmniParser.
constexpr std::string_view kEntryKeys[] = {
    "box",           "bbox",    "x",      "y",    "width", "height",
    "text",          "content", "label",  "role", "type",  "interactive",
    "interactivity", "visible", "parent", "page", "depth", "source"};

/// The first of these keys that an entry has.
Field first_of(const Field& entry, std::initializer_list<std::string_view> keys) {
  for (const std::string_view key : keys) {
    if (Field field = entry[key]) return field;
  }
  return {};
}

Box box_of_entry(const Field& entry) {
  if (!entry.is_object()) {
    const cv::Vec4d edges = four_in(entry);
    entry.expect(edges[0] <= edges[2] && edges[1] <= edges[3], "in the order left, top, right, bottom");
    return {edges[0], edges[1], edges[2], edges[3]};
  }
  const double x = coordinate_in(entry["x"]), y = coordinate_in(entry["y"]);
  return {x, y, x + coordinate_in(entry["width"]), y + coordinate_in(entry["height"])};
}

void add_entry(const Field& entry, Draft& draft) {
  LayoutElement element;
  Field box = entry;
  bool visible = true;
  if (entry.is_object()) {
    const std::vector<std::string> keys = entry.keys();
    for (const std::string& key : keys) {
      if (draft.warning.empty() && std::count(std::begin(kEntryKeys), std::end(kEntryKeys), key) == 0) {
        draft.warning = fmt::format("{:.80} is not read, nor is any other key but {}", entry[key].path(),
                                    fmt::join(kEntryKeys, ", "));
      }
    }
    element.text = first_of(entry, {"text", "content", "label"}).value_or<std::string>("");
    element.role = first_of(entry, {"role", "type"}).value_or<std::string>("");
    element.interactive = first_of(entry, {"interactive", "interactivity"}).value_or(false);
    visible = entry["visible"].value_or(true);
    if (const Field parent = entry["parent"]) {
      element.parent = parent.as<Index>();
      parent.expect(element.parent >= 0 && element.parent < std::ssize(draft.elements),
                    "an earlier entry's index");
    }
    entry["page"].expect(entry["page"].value_or(1) == 1, "1: a list holds one page");
    box = first_of(entry, {"box", "bbox"});
    if (!box) {
      // Playwright gives null for the box of what is not visible.
      const bool null_box = std::count(keys.begin(), keys.end(), "box") > 0;
      entry["box"].expect(null_box || entry["x"], "there, or else bbox, or x, y, width and height");
      if (!null_box) box = entry;
    }
  }
  if (box) element.box = box_of_entry(box);
  draft.add(std::move(element), box && visible ? Fate::kShown : Fate::kHidden, [&] { return entry.path(); });
}

/// Row by row, and from left to right. A row ends where the first of its boxes to end does.
void sort_for_reading(std::vector<LayoutElement>& elements) {
  std::stable_sort(elements.begin(), elements.end(), [](const LayoutElement& a, const LayoutElement& b) {
    return a.box.centre().y < b.box.centre().y;
  });
  for (auto row = elements.begin(); row != elements.end();) {
    auto end = row + 1;
    for (double bottom = row->box.bottom; end != elements.end() && end->box.centre().y < bottom; ++end) {
      bottom = std::min(bottom, end->box.bottom);
    }
    std::stable_sort(row, end,
                     [](const LayoutElement& a, const LayoutElement& b) { return a.box.left < b.box.left; });
    row = end;
  }
}

}  // namespace

Draft read_box_list(const Field& document, const Screenshot& screenshot) {
  const Field list = document.is_object() ? document["elements"] | document["parsed_content_list"] : document;
  require(static_cast<bool>(list),
          "the JSON is neither a list of boxes nor an object with \"elements\", "
          "OmniParser's \"parsed_content_list\" or a DOMSnapshot's \"documents\"");
  Draft draft{.extent = Extent::kUnstated};
  bool from_omniparser = true;
  for (const Field& entry : list.items()) {
    add_entry(entry, draft);
    draft.reach(draft.elements.back().box);
    from_omniparser = from_omniparser && entry.is_object() && entry["interactivity"] &&
                      !draft.elements.back().parent && draft.fates.back() == Fate::kShown;
  }
  if (from_omniparser) sort_for_reading(draft.elements);

  const bool fractions =
      !draft.size.empty() && std::max(draft.size.width, draft.size.height) <= kLargestFraction;
  if (document.is_object() && (document["width"] || document["height"])) {
    draft.size = {coordinate_in(document["width"]), coordinate_in(document["height"])};
    draft.extent = Extent::kStated;
    require(!draft.size.empty(), "width and height are {} and {}, but must be above 0", draft.size.width,
            draft.size.height);
  } else if (fractions) {
    require(screenshot.size.has_value(),
            "the boxes are fractions of a picture, and the file has no size: give the screenshot's size");
    draft.size = turned(*screenshot.size, screenshot.orientation.value_or(1));
  }
  if (fractions) draft.to_page = Transform::resize({1, 1}, draft.size);
  return draft;
}

}  // namespace polyrope::layout
