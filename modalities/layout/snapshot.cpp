// The result of Chrome's DOMSnapshot.captureSnapshot: what of its documents shows, and where.

#include <algorithm>

#include "layout/dom.h"

namespace polyrope::layout {
namespace {

constexpr Box kEverywhere{-kMaxCoordinate, -kMaxCoordinate, kMaxCoordinate, kMaxCoordinate};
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
  int frames = 0;
};

/// What these SVG elements hold is laid out, but drawn only where something else refers to it.
bool only_defines(std::string_view tag) {
  return tag == "defs" || tag == "symbol" || tag == "mask" || tag == "clippath" || tag == "pattern" ||
         tag == "marker";
}

Transform scroll_of(const Field& document) {
  const auto offset = [&](const char* key) { return document[key] ? coordinate_in(document[key]) : 0; };
  return Transform::scroll({offset("scrollOffsetX"), offset("scrollOffsetY")});
}

class SnapshotReader {
 public:
  explicit SnapshotReader(const Field& snapshot)
      : documents_(snapshot["documents"].items()),
        seen_(documents_.size()),
        strings_(snapshot["strings"]),
        metrics_(snapshot["layoutMetrics"]) {
    if (snapshot["computedStyles"]) styles_ = snapshot["computedStyles"].list<std::string>();
    if (!std::ranges::contains(styles_, "visibility")) {
      draft_.warning =
          "the snapshot has no \"computedStyles\" list with \"visibility\", so what CSS hides is kept";
    }
  }

  Draft read(const Screenshot& screenshot) {
    const std::vector<DomNode> nodes = open(0);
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
    add_document(top, nodes, {}, {});
    return std::move(draft_);
  }

 private:
  std::vector<DomNode> open(Index document) {
    require(document >= 0 && document < std::ssize(documents_) && !seen_[document],
            "documents[{}] is missing, or is the content of two frames", document);
    seen_[document] = true;
    std::vector<DomNode> nodes = read_dom(documents_[document], strings_, styles_);
    require(!nodes.empty(), "documents[{}] has no nodes", document);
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
    if (!draft_.warning.empty()) draft_.warning += "; ";
    draft_.warning +=
        "the window is wider than the page, so a phone may show only a part: add \"layoutMetrics\"";
  }

  void add_frame(Index document, const Box& frame, Inherited outer) {
    if (++outer.frames >= kMaxLayoutDepth) Draft::fail_too_deep(fmt::format("documents[{}]", document));
    const std::vector<DomNode> nodes = open(document);
    if (!nodes[0].box || nodes[0].box->empty() || frame.empty()) return;
    // The snapshot gives no borders, so the window is taken to be in the middle of its frame. One that is
    // larger than its frame has been scaled.
    const cv::Size2d window = nodes[0].box->size();
    const cv::Size2d shown(std::min(window.width, frame.size().width),
                           std::min(window.height, frame.size().height));
    const Transform window_to_top =
        Transform::resize(window, shown)
            .then(Transform::scroll(cv::Point2d(shown.width, shown.height) / 2 - frame.centre()));
    outer.absolute_clip = outer.clip = outer.clip & window_to_top(Box::of(window));
    add_document(documents_[document], nodes, scroll_of(documents_[document]).then(window_to_top), outer);
  }

  void add_document(const Field& document, const std::vector<DomNode>& nodes, const Transform& to_top,
                    const Inherited& window) {
    std::vector<Inherited> states(nodes.size());
    for (std::size_t i = 0; i < nodes.size(); ++i) {
      const DomNode& node = nodes[i];
      Inherited& state = states[i] = node.parent ? states[*node.parent] : window;
      if (!node.box) continue;
      const auto add = [&](LayoutElement element, bool blank) {
        const Box whole = to_top(element.box), shown = whole & state.clip;
        const Fate fate = node.invisible || state.unseen ? Fate::kHidden
                          : blank || element.box.empty() ? Fate::kEmpty
                          : shown.empty()                ? Fate::kOffScreen
                                                         : Fate::kShown;
        element.box = fate == Fate::kShown ? shown : whole;
        element.parent = state.element;
        return draft_.add(std::move(element), fate, [&] { return fmt::format("{}, node {}", document, i); });
      };

      // A text node repeats its parent's styles, which have been applied already.
      if (!node.tag.empty()) {
        state.unseen |= node.transparent || only_defines(node.tag);
        if (node.position == DomNode::kAbsolute) state.clip = state.absolute_clip;
        if (node.position == DomNode::kFixed) state.clip = window.clip;
        state.element =
            add({.box = *node.box, .text = node.label, .role = node.role, .interactive = node.interactive},
                false);
        clip_children(node, to_top(*node.box), state);
      }
      for (const DomLine& line : node.lines) {
        add({.box = line.box, .text = line.text, .role = "text"}, trimmed(line.text).empty());
      }
      if (node.frame) {
        Inherited outer = state;
        outer.unseen |= node.invisible;
        add_frame(*node.frame, to_top(*node.box), outer);
      }
    }
  }

  static void clip_children(const DomNode& node, const Box& box, Inherited& state) {
    if (node.clips_x && !node.in_line)
      state.clip = state.clip & Box{box.left, kEverywhere.top, box.right, kEverywhere.bottom};
    if (node.clips_y && !node.in_line)
      state.clip = state.clip & Box{kEverywhere.left, box.top, kEverywhere.right, box.bottom};
    if (node.position != DomNode::kStatic) state.absolute_clip = state.clip;
  }

  std::vector<Field> documents_;
  std::vector<bool> seen_;
  DomStrings strings_;
  Field metrics_;
  std::vector<std::string> styles_;
  Draft draft_;
};

}  // namespace

Draft read_snapshot(const Field& snapshot, const Screenshot& screenshot) {
  return SnapshotReader(snapshot).read(screenshot);
}

}  // namespace polyrope::layout
