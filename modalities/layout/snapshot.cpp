// The result of Chrome's DOMSnapshot.captureSnapshot: what of its documents shows, and where.

#include <algorithm>

#include "layout/ax_tree.h"
#include "layout/dom.h"

namespace polyrope::layout {
namespace {

/// A scroll bar leaves more than this share of a window's width.
constexpr double kBesideScrollBar = 0.94;

/// What a node hands down to its children. Boxes are in the top document.
struct Inherited {
  std::optional<Index> element;
  /// Transparent, or only a definition.
  bool unseen = false;
  Box clip = kEverywhere;
  /// An absolutely placed box escapes the clips inside its nearest positioned ancestor.
  Box absolute_clip = kEverywhere;
  /// A fixed one escapes those inside its nearest transformed ancestor.
  Box fixed_clip = kEverywhere;
  int frames = 0;
  /// Laid out, but not there for the pointer: only a definition, inert, or in a frame that takes no clicks.
  bool inert = false;
  /// The cursor is a hand already, or is inside a disabled control.
  bool pointer_cursor = false;
  /// An ancestor takes clicks, but has no box to be an element with.
  bool owes_clicks = false;
};

/// What these SVG elements hold is laid out, but drawn only where something else refers to it.
bool only_defines(std::string_view tag) {
  return among(tag, {"defs", "symbol", "mask", "clippath", "pattern", "marker"});
}

Transform scroll_of(const Field& document) {
  const auto offset = [&](const char* key) { return document[key] ? coordinate_in(document[key]) : 0; };
  return Transform::scroll({offset("scrollOffsetX"), offset("scrollOffsetY")});
}

class SnapshotReader {
 public:
  SnapshotReader(const Field& snapshot, const AxTree& ax_tree)
      : documents_(snapshot["documents"].items()),
        seen_(documents_.size()),
        strings_(snapshot["strings"]),
        metrics_(snapshot["layoutMetrics"]),
        ax_tree_(ax_tree) {
    if (snapshot["computedStyles"]) styles_ = snapshot["computedStyles"].list<std::string>();
    sees_masking_ = std::ranges::contains(styles_, "-webkit-text-security");
    if (!std::ranges::contains(styles_, "visibility")) {
      draft_.warn(
          "the snapshot has no \"computedStyles\" list with \"visibility\", so what CSS hides is kept");
    }
  }

  Draft read(const Screenshot& screenshot) {
    std::vector<DomNode> nodes = open(0);
    const Field& top = documents_[0];
    require(nodes[0].box.has_value(), "{} has no box for its window", top);
    draft_.size = nodes[0].box->size();
    const cv::Size2d content(top["contentWidth"].value_or(0.0), top["contentHeight"].value_or(0.0));
    if (screenshot.size && !same_shape(draft_.size, *screenshot.size) &&
        same_shape(content, *screenshot.size)) {
      draft_.size = content;  // a screenshot of the full page
    } else {
      draft_.to_page = scroll_of(top);
      if (metrics_) {
        zoom_in();
      } else {
        warn_if_widened(nodes);
      }
    }
    if (!nodes[0].paint_order) {
      draft_.covers_known = false;
      draft_.warning_if_covered =
          "some elements seem to be covered, but count as taking clicks: capture the snapshot with "
          "includePaintOrder";
    }
    draft_.hit_regions = add_document(top, nodes, {}, {});
    return std::move(draft_);
  }

 private:
  std::vector<DomNode> open(Index document) {
    require(document >= 0 && document < std::ssize(documents_) && !seen_[document],
            "documents[{}] is missing, or is the content of two frames", document);
    seen_[document] = true;
    std::vector<DomNode> nodes = read_dom(documents_[document], strings_, styles_);
    require(!nodes.empty(), "documents[{}] has no nodes", document);
    const auto is_filled = [](const DomNode& node) {
      return node.tag == "input" && !node.password && !node.value.empty();
    };
    if (!sees_masking_ && std::ranges::any_of(nodes, is_filled)) {
      draft_.warn(
          "\"computedStyles\" lacks \"-webkit-text-security\", so a field that CSS shows as dots gives its "
          "text");
      sees_masking_ = true;
    }
    const bool described = ax_tree_.describe(nodes);
    require(
        described || document > 0 || !ax_tree_.present(),
        "no backendDOMNodeId in nodes is the snapshot's document: capture both from one load of the page");
    return nodes;
  }

  /// A phone widens its window to hold a page that overflows, and may then show only a part of it.
  void zoom_in() {
    const Field viewport = metrics_["visualViewport"], css = metrics_["cssVisualViewport"];
    const cv::Size2d shown(coordinate_in(viewport["clientWidth"]), coordinate_in(viewport["clientHeight"]));
    // Scroll bars alone make it a little smaller than the window, but they are in the screenshot.
    if (shown.width > draft_.size.width * kBesideScrollBar && !same_shape(shown, draft_.size)) return;
    const double css_width = coordinate_in(css["clientWidth"]);
    metrics_.expect(!shown.empty() && css_width > 0, "of a viewport whose size is above 0");
    const cv::Point2d offset(coordinate_in(css["offsetX"]), coordinate_in(css["offsetY"]));
    draft_.size = shown;
    draft_.to_page = draft_.to_page.then(Transform::scroll(offset * (shown.width / css_width)));
  }

  void warn_if_widened(const std::vector<DomNode>& nodes) {
    const auto root = std::find_if(nodes.begin() + 1, nodes.end(),
                                   [](const DomNode& node) { return node.box.has_value(); });
    if (root == nodes.end() || root->box->left != 0 ||
        root->box->right >= draft_.size.width * kBesideScrollBar)
      return;
    draft_.warn("the window is wider than the page, so a phone may show only a part: add \"layoutMetrics\"");
  }

  std::vector<HitRegion> add_frame(Index document, const Box& frame, Inherited outer) {
    if (++outer.frames >= kMaxLayoutDepth) Draft::fail_too_deep(fmt::format("documents[{}]", document));
    std::vector<DomNode> nodes = open(document);
    if (!nodes[0].box || nodes[0].box->empty() || frame.empty()) return {};
    // The snapshot gives no borders, so the window is taken to be in the middle of its frame. One that is
    // larger than its frame has been scaled.
    const cv::Size2d window = nodes[0].box->size();
    const cv::Size2d shown(std::min(window.width, frame.size().width),
                           std::min(window.height, frame.size().height));
    const Transform window_to_top =
        Transform::resize(window, shown)
            .then(Transform::scroll(cv::Point2d(shown.width, shown.height) / 2 - frame.centre()));
    outer.fixed_clip = outer.absolute_clip = outer.clip = outer.clip & window_to_top(Box::of(window));
    outer.pointer_cursor = outer.owes_clicks = false;
    return add_document(documents_[document], nodes, scroll_of(documents_[document]).then(window_to_top),
                        outer);
  }

  /// A document while its nodes are added.
  struct Document {
    const Field& field;
    const Transform& to_top;
    /// In the order of the nodes.
    std::vector<HitRegion> regions;
  };

  /// Returns its hit regions, from the bottom up.
  std::vector<HitRegion> add_document(const Field& field, std::vector<DomNode>& nodes,
                                      const Transform& to_top, const Inherited& window) {
    const std::optional<Index> modal = find_modal_dialog(nodes);
    const std::vector<Index> bottom_up = stack_nodes(nodes, modal);
    Document document{field, to_top};
    std::vector<Inherited> states(nodes.size(), window);
    states[0].inert |= modal.has_value();
    std::vector<std::size_t> first_regions(nodes.size() + 1);
    for (Index i = 1; i < std::ssize(nodes); ++i) {
      const DomNode& node = nodes[i];
      Inherited& state = states[i] = states[*node.parent];
      if (i == modal) state.inert = window.inert;
      if (i == modal || node.top_layer == true) state.fixed_clip = state.absolute_clip = window.clip;
      // The root takes the clicks that nothing else does, and a modal dialog those on its backdrop.
      const bool fills_window = node.box && !node.tag.empty() && (i == modal || node.parent == 0);
      if (fills_window && !window.inert)
        document.regions.push_back({window.clip, std::ssize(draft_.elements)});
      add_node(document, i, node, state);
      first_regions[i + 1] = document.regions.size();
    }
    std::vector<HitRegion> stacked;
    stacked.reserve(document.regions.size());
    for (const Index i : bottom_up) {
      for (std::size_t r = first_regions[i]; r < first_regions[i + 1]; ++r)
        stacked.push_back(document.regions[r]);
    }
    return stacked;
  }

  /// Adds the node's element, its lines and its frame, and makes `state` what its children inherit.
  void add_node(Document& document, Index index, const DomNode& node, Inherited& state) {
    state.inert |= node.inert || only_defines(node.tag);
    if (!node.box) {
      state.owes_clicks |= node.interactive && !node.disabled;
      return;
    }
    const bool solid = !state.inert && !node.invisible && !node.no_pointer_events;
    const auto add = [&](LayoutElement element, bool hidden, bool blank, bool hit) {
      const Box whole = document.to_top(element.box), shown = whole & state.clip;
      const Fate fate = hidden || node.invisible || (node.ignored && !element.interactive) ? Fate::kHidden
                        : blank || element.box.empty()                                     ? Fate::kEmpty
                        : shown.empty()                                                    ? Fate::kOffScreen
                                                                                           : Fate::kShown;
      element.box = fate == Fate::kShown ? shown : whole;
      element.parent = state.element;
      if (node.id) element.id = fmt::to_string(*node.id);
      if (solid && hit) document.regions.push_back({shown, std::ssize(draft_.elements)});
      return draft_.add(std::move(element), fate,
                        [&] { return fmt::format("{}, node {}", document.field, index); });
    };

    // A text node repeats its parent's styles, which have been applied already.
    if (!node.tag.empty()) {
      // A page that draws its own checkbox or list lays the real one over it, transparent.
      const bool stands_in = !state.unseen && among(node.tag, {"input", "select"}) && solid;
      state.unseen |= node.transparent || only_defines(node.tag);
      if (node.position == DomNode::kAbsolute) state.clip = state.absolute_clip;
      if (node.position == DomNode::kFixed) state.clip = state.fixed_clip;
      LayoutElement element = element_of(node, state);
      state.owes_clicks = element.interactive && node.box->empty();
      state.pointer_cursor = node.pointer_cursor || node.disabled;
      state.element = add(std::move(element), state.unseen && !stands_in, false,
                          !node.wraps && node.display != DomNode::kTableRows);
      clip_children(node, document.to_top(*node.box), state);
    }
    for (const DomLine& line : node.lines) {
      add({.box = line.box, .text = line.text, .role = "text", .interactive = state.owes_clicks},
          state.unseen, trimmed(line.text).empty(), true);
    }
    if (node.frame) {
      Inherited outer = state;
      outer.unseen |= node.invisible;
      outer.inert = !solid;
      for (const HitRegion& region : add_frame(*node.frame, document.to_top(*node.box), outer))
        document.regions.push_back(region);
    }
  }

  static LayoutElement element_of(const DomNode& node, const Inherited& state) {
    // A listener may be on an ancestor, and then only the cursor shows what it is for. The cursor is
    // inherited.
    const bool shows_hand =
        node.pointer_cursor && !state.pointer_cursor && !among(node.tag, {"html", "body"});
    return {.box = *node.box,
            .text = node.password || node.value.empty() ? node.label : node.value,
            .role = node.role,
            .interactive = !node.disabled && (node.interactive || shows_hand || state.owes_clicks),
            .checked = node.checked,
            .focused = node.focused,
            .enabled = !node.disabled};
  }

  static void clip_children(const DomNode& node, const Box& box, Inherited& state) {
    if (node.clips_x && node.display != DomNode::kInline)
      state.clip = state.clip & Box{box.left, kEverywhere.top, box.right, kEverywhere.bottom};
    if (node.clips_y && node.display != DomNode::kInline)
      state.clip = state.clip & Box{kEverywhere.left, box.top, kEverywhere.right, box.bottom};
    if (node.position != DomNode::kStatic || node.transformed) state.absolute_clip = state.clip;
    if (node.transformed) state.fixed_clip = state.clip;
  }

  std::vector<Field> documents_;
  std::vector<bool> seen_;
  DomStrings strings_;
  Field metrics_;
  const AxTree& ax_tree_;
  std::vector<std::string> styles_;
  /// Whether the styles tell which fields show as dots, or a warning has said that they do not.
  bool sees_masking_ = false;
  Draft draft_;
};

}  // namespace

Draft read_snapshot(const Field& snapshot, const AxTree& ax_tree, const Screenshot& screenshot) {
  return SnapshotReader(snapshot, ax_tree).read(screenshot);
}

}  // namespace polyrope::layout
