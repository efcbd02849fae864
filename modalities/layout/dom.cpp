#include "layout/dom.h"

#include <algorithm>
#include <map>
#include <utility>

namespace polyrope::layout {
namespace {

constexpr int kElementNode = 1;

bool among(std::string_view word, std::initializer_list<std::string_view> words) {
  return std::find(words.begin(), words.end(), word) != words.end();
}

/// A list that runs beside another.
std::vector<Field> parallel(const Field& list, std::size_t count) {
  std::vector<Field> items = list.items();
  require(items.size() == count, "{} has {} entries, but the lists beside it have {}", list.path(),
          items.size(), count);
  return items;
}

Index index_below(const Field& field, std::size_t count) {
  const auto index = field.as<Index>();
  require(index >= 0 && index < static_cast<Index>(count), "{} is {}, but must be at least 0 and below {}",
          field.path(), index, count);
  return index;
}

Box bounds_in(const Field& list) {
  const cv::Vec4d numbers = four_in(list);
  return {numbers[0], numbers[1], numbers[0] + numbers[2], numbers[1] + numbers[3]};
}

/// For each UTF-16 unit of a text, and for its end, the offset in UTF-8.
std::vector<std::size_t> utf16_offsets(std::string_view text) {
  std::vector<std::size_t> offsets;
  for (std::size_t at = 0; at < text.size(); ++at) {
    const auto byte = static_cast<unsigned char>(text[at]);
    if ((byte & 0xC0) != 0x80) offsets.insert(offsets.end(), byte >= 0xF0 ? 2 : 1, at);
  }
  offsets.push_back(text.size());
  return offsets;
}

/// Where a part of a layout entry's text is drawn. `begin` and `end` count UTF-16 units.
struct Run {
  Index owner = 0;
  Box box;
  double begin = 0;
  double end = 0;
};

/// Chrome breaks a line at collapsed spaces and at changes of direction; here it is whole again.
std::vector<Run> runs_in(const Field& boxes, std::size_t owner_count) {
  const std::vector<Field> owners = boxes["layoutIndex"].items(),
                           bounds = parallel(boxes["bounds"], owners.size()),
                           starts = parallel(boxes["start"], owners.size()),
                           lengths = parallel(boxes["length"], owners.size());
  std::vector<Run> runs;
  for (std::size_t i = 0; i < owners.size(); ++i) {
    const double begin = coordinate_in(starts[i]);
    Run run{index_below(owners[i], owner_count), bounds_in(bounds[i]), begin,
            begin + std::max(0.0, coordinate_in(lengths[i]))};
    if (!runs.empty() && runs.back().owner == run.owner && runs.back().box.top == run.box.top) {
      const Run& last = runs.back();
      run = {run.owner,
             {std::min(last.box.left, run.box.left), run.box.top, std::max(last.box.right, run.box.right),
              std::max(last.box.bottom, run.box.bottom)},
             std::min(last.begin, run.begin),
             std::max(last.end, run.end)};
      runs.pop_back();
    }
    runs.push_back(run);
  }
  return runs;
}

void apply_style(std::string_view name, std::string_view value, DomNode& node) {
  if (name == "visibility") node.invisible = value != "visible";
  if (name == "opacity") node.transparent = value == "0";
  if (name == "display") node.in_line = value == "inline" && !among(node.tag, {"svg", "foreignobject"});
  // The window takes over the overflow of the root and the body.
  if (name.starts_with("overflow") && !among(node.tag, {"html", "body"})) {
    if (name == "overflow" || name == "overflow-x") node.clips_x = !value.starts_with("visible");
    if (name == "overflow" || name == "overflow-y") node.clips_y = !value.ends_with("visible");
  }
  if (name == "position" && value != "static") {
    node.position = value == "fixed"      ? DomNode::kFixed
                    : value == "absolute" ? DomNode::kAbsolute
                                          : DomNode::kRelative;
  }
}

class DomReader {
 public:
  DomReader(const Field& document, DomStrings& strings) : document_(document), strings_(strings) {}

  std::vector<DomNode> read(const std::vector<std::string>& styles) {
    read_tree(document_["nodes"]);
    read_boxes(document_["layout"], styles);
    read_lines(document_["layout"], document_["textBoxes"]);
    return std::move(nodes_);
  }

 private:
  /// Visits a field that few nodes have: {"index": [...], "value": [...]}, or for a flag, the indices alone.
  template <class Visit>
  void for_each_rare(const Field& rare, const Visit& visit) {
    if (!rare) return;
    const std::vector<Field> indices = rare["index"].items();
    const std::vector<Field> values = parallel(rare["value"] | rare["index"], indices.size());
    for (std::size_t i = 0; i < indices.size(); ++i)
      visit(nodes_[index_below(indices[i], nodes_.size())], values[i]);
  }

  void read_tree(const Field& tree) {
    const std::vector<Field> parents = tree["parentIndex"].items();
    nodes_.resize(parents.size());
    for_each_rare(tree["isClickable"], [](DomNode& node, const Field&) { node.interactive = true; });
    for_each_rare(tree["contentDocumentIndex"],
                  [](DomNode& node, const Field& index) { node.frame = index.as<Index>(); });
    for (const char* typed : {"inputValue", "textValue"}) {
      for_each_rare(tree[typed],
                    [&](DomNode& node, const Field& value) { node.label = trimmed(strings_.at(value)); });
    }
    const std::vector<Field> types = parallel(tree["nodeType"], nodes_.size()),
                             names = parallel(tree["nodeName"], nodes_.size()),
                             attributes = parallel(tree["attributes"], nodes_.size());
    for (std::size_t i = 0; i < nodes_.size(); ++i) {
      if (i > 0) nodes_[i].parent = index_below(parents[i], i);
      if (types[i].as<int>() != kElementNode) continue;
      nodes_[i].tag = lower_case(strings_.at(names[i]));
      read_attributes(attributes[i], nodes_[i]);
    }
    if (tree["nodeValue"]) source_texts_ = parallel(tree["nodeValue"], nodes_.size());
    read_choices(tree["optionSelected"]);
  }

  void read_attributes(const Field& list, DomNode& node) {
    const std::vector<Field> items = list.items();
    list.expect(items.size() % 2 == 0, "pairs of a name and a value");
    std::map<std::string_view, const Field*> values;
    for (std::size_t i = 0; i < items.size(); i += 2) values[strings_.at(items[i])] = &items[i + 1];
    const auto value = [&](std::string_view name) {
      return values.contains(name) ? trimmed(strings_.at(*values[name])) : "";
    };

    // A snapshot holds passwords in the clear, and the screen shows no value for these others.
    if (among(lower_case(value("type")), {"password", "checkbox", "radio"})) node.label.clear();
    for (const char* name : {"aria-label", "placeholder", "alt", "title"}) {
      if (node.label.empty()) node.label = value(name);
    }
    node.role = value("role").empty() ? node.tag : value("role");
    // A listener on the whole page hears every click, and is the target of none.
    if (among(node.tag, {"html", "body"})) node.interactive = false;
    node.interactive |=
        (node.tag == "a" && values.contains("href")) ||
        (values.contains("contenteditable") && lower_case(value("contenteditable")) != "false") ||
        among(node.tag, {"button", "input", "select", "textarea", "summary"}) ||
        among(node.role, {"button", "link", "checkbox", "radio", "switch", "tab", "menuitem", "option",
                          "textbox", "searchbox", "combobox", "slider"});
    if (values.contains("disabled")) node.interactive = false;
  }

  void read_boxes(const Field& layout, const std::vector<std::string>& style_names) {
    for (const Field& index : layout["nodeIndex"].items())
      owners_.push_back(index_below(index, nodes_.size()));
    const std::vector<Field> bounds = parallel(layout["bounds"], owners_.size()),
                             styles = parallel(layout["styles"], owners_.size());
    for (std::size_t i = 0; i < owners_.size(); ++i) {
      DomNode& node = nodes_[owners_[i]];
      if (node.box) continue;  // a ::before or a ::marker is listed again for its text
      node.box = bounds_in(bounds[i]);
      if (style_names.empty() || !node.parent) continue;  // the document has no styles
      const std::vector<Field> values = parallel(styles[i], style_names.size());
      for (std::size_t s = 0; s < values.size(); ++s)
        apply_style(style_names[s], strings_.at(values[s]), node);
    }
  }

  /// As the page's source has it.
  std::string_view source_text(Index node) {
    return source_texts_.empty() ? "" : strings_.at(source_texts_[node]);
  }

  /// A closed list does not render its options, so it takes the chosen one's text.
  void read_choices(const Field& chosen) {
    for_each_rare(chosen, [&](const DomNode& option, const Field&) {
      const Index index = &option - nodes_.data();
      DomNode* list = &nodes_[option.parent.value_or(0)];
      if (list->tag == "optgroup") list = &nodes_[list->parent.value_or(0)];
      if (index + 1 < std::ssize(nodes_) && nodes_[index + 1].parent == index)
        list->label = collapsed(source_text(index + 1));
    });
  }

  void read_lines(const Field& layout, const Field& boxes) {
    const std::vector<Field> texts = parallel(layout["text"], owners_.size());
    Index current = -1;
    std::string_view text;
    std::vector<std::size_t> offsets;
    for (const Run& run : runs_in(boxes, owners_.size())) {
      if (std::exchange(current, run.owner) != run.owner) {
        text = strings_.at(texts[run.owner]);
        offsets = utf16_offsets(text);
        // Runs count units of the source, so they miss a text that has grown, as ß does in upper case.
        const std::string_view source = source_text(owners_[run.owner]);
        if (!source.empty() && utf16_offsets(source).size() < offsets.size())
          offsets = utf16_offsets(text = source);
      }
      const auto offset = [&](double unit) {
        return offsets[std::clamp<Index>(unit, 0, std::ssize(offsets) - 1)];
      };
      const std::string_view line = text.substr(offset(run.begin), offset(run.end) - offset(run.begin));
      nodes_[owners_[run.owner]].lines.push_back({run.box, collapsed(strings_.counted(line))});
    }
  }

  const Field& document_;
  DomStrings& strings_;
  std::vector<DomNode> nodes_;
  std::vector<Field> source_texts_;
  std::vector<Index> owners_;  // the node of each entry of the layout
};

}  // namespace

std::string_view DomStrings::at(const Field& index) {
  if (index.as<Index>() == -1) return {};
  return counted(strings_[index_below(index, strings_.size())]);
}

std::string_view DomStrings::counted(std::string_view text) {
  bytes_read_ += std::ssize(text);
  require(bytes_read_ <= kMaxLayoutBytes, "the nodes' text is past the limit of {} bytes", kMaxLayoutBytes);
  return text;
}

std::vector<DomNode> read_dom(const Field& document, DomStrings& strings,
                              const std::vector<std::string>& styles) {
  return DomReader(document, strings).read(styles);
}

}  // namespace polyrope::layout
