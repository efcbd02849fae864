#include "layout/dom.h"

#include <algorithm>
#include <charconv>
#include <map>
#include <utility>

namespace polyrope::layout {
namespace {

constexpr int kElementNode = 1;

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
  const Field owners = boxes["layoutIndex"], bounds = parallel(boxes["bounds"], owners.size()),
              starts = parallel(boxes["start"], owners.size()),
              lengths = parallel(boxes["length"], owners.size());
  std::vector<Run> runs;
  for (std::size_t i = 0; i < owners.size(); ++i) {
    const double begin = coordinate_in(starts.item(i));
    Run run{index_below(owners.item(i), owner_count), bounds_in(bounds.item(i)), begin,
            begin + std::max(0.0, coordinate_in(lengths.item(i)))};
    if (!runs.empty() && runs.back().owner == run.owner && runs.back().box.top == run.box.top) {
      const Run& last = runs.back();
      run = {run.owner, hull(last.box, run.box), std::min(last.begin, run.begin),
             std::max(last.end, run.end)};
      runs.pop_back();
    }
    runs.push_back(run);
  }
  return runs;
}

DomNode::Display display_of(std::string_view value, std::string_view tag) {
  if (value == "inline" && !among(tag, {"svg", "foreignobject"})) return DomNode::kInline;
  if (value.starts_with("inline")) return DomNode::kInlineBlock;
  return value == "table-row" || value.ends_with("-group") ? DomNode::kTableRows : DomNode::kBlock;
}

void apply_style(std::string_view name, std::string_view value, DomNode& node) {
  if (name == "visibility") node.invisible = value != "visible";
  if (name == "opacity") node.transparent = value == "0";
  if (name == "pointer-events") node.no_pointer_events = value == "none";
  if (name == "cursor") node.pointer_cursor = value.ends_with("pointer");
  if (name == "-webkit-text-security") node.password |= !among(value, {"none", ""});
  if (name == "transform") node.transformed = value != "none";
  if (name == "float") node.floats = value != "none";
  if (name == "overlay" && !value.empty()) node.top_layer = value == "auto";
  if (name == "z-index") std::from_chars(value.begin(), value.end(), node.z_index);
  if (name == "display") {
    node.display = display_of(value, node.tag);
    node.flex_or_grid = value.ends_with("flex") || value.ends_with("grid");
  }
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
    name_options(document_["nodes"]["optionSelected"]);
    return std::move(nodes_);
  }

 private:
  /// Visits a field that few nodes have: {"index": [...], "value": [...]}, or for a flag, the indices alone.
  template <class Visit>
  void for_each_rare(const Field& rare, const Visit& visit) {
    if (!rare) return;
    const Field indices = rare["index"];
    const Field values = parallel(rare["value"] | rare["index"], indices.size());
    for (std::size_t i = 0; i < indices.size(); ++i)
      visit(nodes_[index_below(indices.item(i), nodes_.size())], values.item(i));
  }

  void read_tree(const Field& tree) {
    const Field parents = tree["parentIndex"];
    require_few_elements(parents.size());
    nodes_.resize(parents.size());
    for_each_rare(tree["isClickable"], [](DomNode& node, const Field&) { node.interactive = true; });
    for_each_rare(tree["inputChecked"], [](DomNode& node, const Field&) { node.checked = true; });
    for_each_rare(tree["contentDocumentIndex"],
                  [](DomNode& node, const Field& index) { node.frame = index.as<Index>(); });
    for (const char* typed : {"inputValue", "textValue"}) {
      for_each_rare(tree[typed],
                    [&](DomNode& node, const Field& value) { node.value = trimmed(strings_.at(value)); });
    }
    const Field types = parallel(tree["nodeType"], nodes_.size()),
                names = parallel(tree["nodeName"], nodes_.size()),
                attributes = parallel(tree["attributes"], nodes_.size());
    const Field ids = tree["backendNodeId"] ? parallel(tree["backendNodeId"], nodes_.size()) : Field();
    for (std::size_t i = 0; i < nodes_.size(); ++i) {
      if (ids) nodes_[i].id = ids.item(i).as<Index>();
      if (i > 0) nodes_[i].parent = index_below(parents.item(i), i);
      if (types.item(i).as<int>() != kElementNode) continue;
      nodes_[i].tag = lower_case(strings_.at(names.item(i)));
      read_attributes(attributes.item(i), nodes_[i]);
    }
    if (tree["nodeValue"]) source_texts_ = parallel(tree["nodeValue"], nodes_.size());
    disable_controls();
  }

  void read_attributes(const Field& list, DomNode& node) {
    list.expect(list.size() % 2 == 0, "pairs of a name and a value");
    std::map<std::string_view, Field> values;
    for (std::size_t i = 0; i < list.size(); i += 2) values[strings_.at(list.item(i))] = list.item(i + 1);
    const auto value = [&](std::string_view name) {
      return values.contains(name) ? trimmed(strings_.at(values[name])) : "";
    };

    // A snapshot holds passwords in the clear. One that is being shown has the type "text".
    const std::string type = lower_case(value("type"));
    node.password = type == "password" || lower_case(value("autocomplete")).contains("-password");
    if (node.tag == "input" && among(type, {"checkbox", "radio"})) {
      node.value.clear();  // the screen does not show it
      node.checked = node.checked.value_or(false);
    } else if (!value("aria-checked").empty()) {
      node.checked = lower_case(value("aria-checked")) == "true";
    }
    for (const char* name : {"aria-label", "placeholder", "alt", "title"}) {
      if (node.label.empty()) node.label = value(name);
    }
    node.role = value("role").empty() ? node.tag : value("role");
    // A listener on the whole page receives every click by bubbling, so it does not make the page a target.
    if (among(node.tag, {"html", "body"})) node.interactive = false;
    node.interactive |=
        (node.tag == "a" && values.contains("href")) ||
        (values.contains("contenteditable") && lower_case(value("contenteditable")) != "false") ||
        among(node.tag, {"button", "input", "select", "textarea", "summary"}) ||
        among(node.role, {"button", "link", "checkbox", "radio", "switch", "tab", "menuitem", "option",
                          "textbox", "searchbox", "combobox", "slider", "spinbutton", "treeitem",
                          "menuitemcheckbox", "menuitemradio"});
    node.disabled = values.contains("disabled") || lower_case(value("aria-disabled")) == "true";
    node.inert = values.contains("inert");
    node.popover = values.contains("popover");
    // The default, for a snapshot without "display".
    if (among(node.tag, {"a", "span"})) node.display = DomNode::kInline;
  }

  void read_boxes(const Field& layout, const std::vector<std::string>& style_names) {
    const Field owners = layout["nodeIndex"];
    for (std::size_t i = 0; i < owners.size(); ++i)
      owners_.push_back(index_below(owners.item(i), nodes_.size()));
    const Field bounds = parallel(layout["bounds"], owners_.size()),
                styles = parallel(layout["styles"], owners_.size());
    const Field orders = layout["paintOrders"] ? parallel(layout["paintOrders"], owners_.size()) : Field(),
                contexts = layout["stackingContexts"]["index"];
    for (std::size_t i = 0; contexts && i < contexts.size(); ++i)
      nodes_[owners_[index_below(contexts.item(i), owners_.size())]].stacking_context = true;
    for (std::size_t i = 0; i < owners_.size(); ++i) {
      DomNode& node = nodes_[owners_[i]];
      if (node.box) continue;  // a ::before or a ::marker is listed again for its text
      node.box = bounds_in(bounds.item(i));
      if (orders) node.paint_order = coordinate_in(orders.item(i));
      if (style_names.empty() || !node.parent) continue;  // the document has no styles
      const Field values = parallel(styles.item(i), style_names.size());
      for (std::size_t s = 0; s < values.size(); ++s)
        apply_style(style_names[s], strings_.at(values.item(s)), node);
    }
  }

  /// As the page's source has it.
  std::string_view source_text(Index node) {
    return source_texts_ ? strings_.at(source_texts_.item(node)) : "";
  }

  /// Browsers draw an option's text themselves, so the snapshot has no box for it.
  std::string text_of_option(const DomNode& option) {
    const Index index = &option - nodes_.data();
    const bool has_child = index + 1 < std::ssize(nodes_) && nodes_[index + 1].parent == index;
    return has_child ? collapsed(source_text(index + 1)) : "";
  }

  /// A list box shows each option. A closed list shows none, and takes the chosen one's text.
  void name_options(const Field& chosen) {
    for (DomNode& node : nodes_) {
      if (node.tag == "option" && node.box) node.value = text_of_option(node);
    }
    for_each_rare(chosen, [&](const DomNode& option, const Field&) {
      DomNode* list = &nodes_[option.parent.value_or(0)];
      if (list->tag == "optgroup") list = &nodes_[list->parent.value_or(0)];
      if (!option.box) list->value = text_of_option(option);
    });
  }

  /// A disabled fieldset disables the controls in it, but for those in its first legend. So does a disabled
  /// list or group for its options.
  void disable_controls() {
    std::vector<bool> locked(nodes_.size()), had_legend(nodes_.size());
    for (std::size_t i = 1; i < nodes_.size(); ++i) {
      DomNode& node = nodes_[i];
      const Index parent = *node.parent;
      const bool spared = node.tag == "legend" && !had_legend[parent];
      if (spared) had_legend[parent] = true;
      const bool locks =
          nodes_[parent].disabled && among(nodes_[parent].tag, {"fieldset", "select", "optgroup"});
      locked[i] = locked[parent] || (locks && !spared);
      if (locked[i] && among(node.tag, {"button", "input", "select", "textarea", "option"}))
        node.disabled = true;
    }
  }

  void read_lines(const Field& layout, const Field& boxes) {
    const Field texts = parallel(layout["text"], owners_.size());
    Index current = -1;
    std::string_view text;
    std::vector<std::size_t> offsets;
    for (const Run& run : runs_in(boxes, owners_.size())) {
      if (std::exchange(current, run.owner) != run.owner) {
        text = strings_.at(texts.item(run.owner));
        offsets = utf16_offsets(text);
        // Runs are offsets into the source text, so they do not fit where text-transform lengthened it (ß to
        // SS).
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
  Field source_texts_;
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
