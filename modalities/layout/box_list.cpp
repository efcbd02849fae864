// A JSON list of boxes: plain, from Playwright, from OmniParser, or as `polyrope layout` prints it.

#include <fmt/format.h>

#include <algorithm>

#include "layout/readers.h"

namespace polyrope::layout {
namespace {

/// Boxes are taken as fractions if no edge is past this. A detector's fractions may overshoot 1 a little.
constexpr double kLargestFraction = 1.5;

/// All that an entry may have without a warning. The last three are printed by us and by OmniParser.
constexpr std::string_view kEntryKeys[] = {
    "box",   "bbox",    "x",       "y",           "width",         "height",      "text",   "content",
    "label", "role",    "type",    "interactive", "interactivity", "visible",     "parent", "page",
    "id",    "checked", "focused", "enabled",     "depth",         "click_point", "source"};

Box box_of_entry(const Field& entry) {
  if (!entry.is_object()) return edges_in(entry);
  const double x = coordinate_in(entry["x"]), y = coordinate_in(entry["y"]);
  return {x, y, x + coordinate_in(entry["width"]), y + coordinate_in(entry["height"])};
}

/// An entry with keys. Returns the field that holds its box, which is empty if the entry is not visible.
Field read_keys(const Field& entry, Draft& draft, LayoutElement& element) {
  const std::vector<std::string> keys = entry.keys();
  const auto has = [&](std::string_view key) { return std::ranges::contains(keys, key); };
  const auto first_of = [&](std::initializer_list<std::string_view> names) {
    const auto* name = std::find_if(names.begin(), names.end(), has);
    return name == names.end() ? Field() : entry[*name];
  };
  for (const std::string_view key : keys) {
    if (draft.warning.empty() && !std::ranges::contains(kEntryKeys, key)) {
      draft.warning = fmt::format("{:.80} is not read, nor is any other key but {}", entry[key],
                                  fmt::join(kEntryKeys, ", "));
    }
  }
  const auto state = [&](std::string_view key) {
    const Field value = first_of({key});
    if (value && !value.is_bool() && draft.warning.empty())
      draft.warning = fmt::format("{} is not read, since it is neither true nor false", value);
    return value.is_bool() ? std::optional(value.as<bool>()) : std::nullopt;
  };
  element.role = first_of({"role", "type"}).value_or<std::string>("");
  const Field type = first_of({"type"});
  const bool password = lower_case(element.role) == "password" ||
                        (type.is_string() && lower_case(type.as<std::string>()) == "password");
  element.text =
      (password ? first_of({"label"}) : first_of({"text", "content", "label"})).value_or<std::string>("");
  const Field id = first_of({"id"});
  if (id.is_string()) element.id = id.as<std::string>();
  if (id.is_number()) element.id = fmt::to_string(id.as<double>());
  element.checked = state("checked");
  element.focused = state("focused").value_or(false);
  element.enabled = state("enabled").value_or(true);
  element.interactive = first_of({"interactive", "interactivity"}).value_or(false) && element.enabled;
  if (const Field parent = first_of({"parent"})) {
    element.parent = parent.as<Index>();
    parent.expect(element.parent >= 0 && element.parent < std::ssize(draft.elements),
                  "an earlier entry's index");
  }
  if (const Field page = first_of({"page"})) page.expect(page.as<Index>() == 1, "1: a list holds one page");

  if (!first_of({"visible"}).value_or(true)) return {};
  if (has("box") || has("bbox")) return first_of({"box", "bbox"});
  entry["box"].expect(has("x"), "there, or else bbox, or x, y, width and height");
  return entry;
}

/// Playwright gives null for the box of what is not visible.
void add_entry(const Field& entry, Draft& draft) {
  LayoutElement element;
  const Field box = entry.is_object() ? read_keys(entry, draft, element) : entry;
  if (box) element.box = box_of_entry(box);
  draft.add(std::move(element), box ? Fate::kShown : Fate::kHidden, [&] { return entry.path(); });
}

/// As `polyrope layout` prints them. Its "interactive" already says what is covered.
void read_hit_regions(const Field& list, Draft& draft) {
  require_few_elements(list.size());
  draft.covers_known = false;
  for (std::size_t i = 0; i < list.size(); ++i) {
    const Field region = list.item(i), element = region["element"];
    draft.hit_regions.push_back({edges_in(region["box"])});
    if (element) draft.hit_regions.back().element = index_below(element, draft.elements.size());
  }
}

/// Row by row, and from left to right. A row ends at the highest bottom edge among its boxes.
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
          "OmniParser's \"parsed_content_list\", PaddleOCR's \"rec_texts\" or a DOMSnapshot's \"documents\"");
  Draft draft{.extent = Extent::kUnstated};
  bool from_omniparser = true;
  require_few_elements(list.size());
  for (std::size_t i = 0; i < list.size(); ++i) {
    const Field entry = list.item(i);
    add_entry(entry, draft);
    draft.reach(draft.elements.back().box);
    from_omniparser = from_omniparser && entry.is_object() && entry["interactivity"] &&
                      !draft.elements.back().parent && draft.fates.back() == Fate::kShown;
  }
  if (document.is_object() && document["hit_regions"]) {
    read_hit_regions(document["hit_regions"], draft);
  } else if (from_omniparser) {
    sort_for_reading(draft.elements);
  }

  const bool fractions =
      !draft.size.empty() && std::max(draft.size.width, draft.size.height) <= kLargestFraction;
  if (document.is_object() && (document["width"] || document["height"])) {
    draft.size = {coordinate_in(document["width"]), coordinate_in(document["height"])};
    draft.extent = Extent::kStated;
    require(!draft.size.empty(), "width and height are {} and {}, but must be above 0", draft.size.width,
            draft.size.height);
  } else if (fractions) {
    require(screenshot.size.has_value(),
            "the boxes are fractions of an image, and the file has no size: give the screenshot's size");
    draft.size = screenshot.file_size();
  }
  if (fractions) draft.to_page = Transform::resize({1, 1}, draft.size);
  return draft;
}

}  // namespace polyrope::layout
