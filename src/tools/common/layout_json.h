#pragma once

#include <optional>

#include "polyrope/layout.h"
#include "tools/common/program.h"

namespace polyrope::cli {

inline Json box_as_json(const Box& box) { return {box.left, box.top, box.right, box.bottom}; }

/// `first_of_page` is the number of elements on earlier pages, so that "parent" counts through all pages.
inline Json element_as_json(const LayoutElement& element, Index first_of_page = 0) {
  const std::optional<cv::Point2d>& click = element.click_point;
  Json entry;
  entry["box"] = box_as_json(element.box);
  entry["text"] = element.text;
  entry["role"] = element.role;
  entry["parent"] = element.parent ? Json(first_of_page + *element.parent) : Json();
  entry["depth"] = element.depth;
  entry["interactive"] = element.interactive;
  entry["id"] = element.id;
  entry["checked"] = element.checked ? Json(*element.checked) : Json();
  entry["focused"] = element.focused;
  entry["enabled"] = element.enabled;
  entry["click_point"] = click ? Json{click->x, click->y} : Json();
  return entry;
}

}  // namespace polyrope::cli
