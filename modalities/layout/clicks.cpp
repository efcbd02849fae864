#include "layout/clicks.h"

#include <algorithm>
#include <numeric>
#include <queue>
#include <span>

#include "base/bounds.h"
#include "layout/draft.h"

namespace polyrope {
namespace layout {
namespace {

/// A bounding volume hierarchy, which finds the top region at a point without visiting them all.
class RegionTree {
 public:
  explicit RegionTree(const std::vector<HitRegion>& regions) : regions_(regions) {
    std::vector<Index> all(regions.size());
    std::iota(all.begin(), all.end(), 0);
    nodes_.reserve(2 * regions.size());
    add(all);
  }

  /// Some region must hold the point.
  const HitRegion& top_at(cv::Point2d point) { return regions_[search(0, point, 0)]; }
  /// Whether the searches have taken far longer than a real screen's do, as in a pile of crossing strips.
  bool exhausted() const { return visits_ > 20'000'000 + 500 * std::ssize(regions_); }

 private:
  struct Node {
    Box bounds = kNowhere;
    Index top = 0;
    /// The first child is the next node, and holds `top`. A leaf has no second child.
    Index second = 0;
  };

  void add(std::span<Index> members) {
    Node node;
    Box centres = kNowhere;
    for (const Index i : members) {
      const cv::Point2d centre = regions_[i].box.centre();
      node = {hull(node.bounds, regions_[i].box), std::max(node.top, i)};
      centres = hull(centres, {centre.x, centre.y, centre.x, centre.y});
    }
    const std::size_t place = nodes_.size(), half = members.size() / 2;
    nodes_.push_back(node);
    if (half == 0) return;
    const auto edge = centres.size().width > centres.size().height ? &cv::Point2d::x : &cv::Point2d::y;
    std::nth_element(members.begin(), members.begin() + half, members.end(), [&](Index a, Index b) {
      return regions_[a].box.centre().*edge < regions_[b].box.centre().*edge;
    });
    std::span<Index> first = members.first(half), second = members.subspan(half);
    if (std::ranges::contains(second, node.top)) std::swap(first, second);
    add(first);
    nodes_[place].second = std::ssize(nodes_);
    add(second);
  }

  Index search(Index place, cv::Point2d point, Index best) {
    ++visits_;
    const Node& node = nodes_[place];
    if (node.top <= best || !node.bounds.contains(point)) return best;
    return node.second == 0 ? node.top : search(node.second, point, search(place + 1, point, best));
  }

  const std::vector<HitRegion>& regions_;
  std::vector<Node> nodes_;
  Index visits_ = 0;
};

/// A part of a target that may be uncovered. Its own boxes are tried before its content's, and large before
/// small.
struct Piece {
  Box box;
  bool own = false;

  bool operator<(const Piece& other) const {
    return std::pair(own, box.size().area()) < std::pair(other.own, other.box.size().area());
  }
};

class ClickFinder {
 public:
  explicit ClickFinder(Layout& page) : page_(page), tree_(page.hit_regions) {
    for (const LayoutElement& element : page.elements) {
      // A disabled control swallows the clicks on it.
      const bool receives = element.interactive || !element.enabled;
      receivers_.push_back(receives ? std::ssize(receivers_) : receiver_of(element.parent));
    }
  }

  std::vector<Index> find_all() {
    std::vector<std::vector<Piece>> pieces(page_.elements.size());
    for (const HitRegion& region : page_.hit_regions) {
      const Index receiver = receiver_of(region.element);
      if (receiver >= 0) pieces[receiver].push_back({region.box, region.element == receiver});
    }
    std::vector<Index> covered;
    // Children first: a target that is full of other targets, as a list is of options, is clicked through
    // one.
    std::vector<std::optional<cv::Point2d>> inner_points(pieces.size());
    for (Index i = std::ssize(pieces) - 1; i >= 0; --i) {
      LayoutElement& element = page_.elements[i];
      if (element.interactive) {
        const bool may_show = find(i, std::move(pieces[i]));
        if (!element.click_point) element.click_point = inner_points[i];
        if (!may_show && !element.click_point) covered.push_back(i);
      }
      if (const auto point = element.click_point ? element.click_point : inner_points[i];
          point && element.parent)
        inner_points[*element.parent] = point;
    }
    if (tree_.exhausted()) page_.warning = "so many boxes overlap that some elements have no click point";
    return covered;
  }

 private:
  /// In pixels. A thinner strip is too hard to hit.
  static constexpr double kThinnestPiece = 2;
  /// Bounds the time for a target with very many covers.
  static constexpr int kMaxTries = 200;

  Index receiver_of(std::optional<Index> element) const { return element ? receivers_[*element] : -1; }

  /// What takes a click at the box's centre, or a pixel away from it, from the target.
  const HitRegion* cover_of(const Box& box, Index target) {
    const double x = std::min(1.0, box.size().width / 4), y = std::min(1.0, box.size().height / 4);
    for (const cv::Point2d offset : {cv::Point2d(), {-x, -y}, {x, -y}, {-x, y}, {x, y}}) {
      const HitRegion& top = tree_.top_at(box.centre() + offset);
      if (receiver_of(top.element) != target) return &top;
    }
    return nullptr;
  }

  /// Cuts each cover out of the pieces until one has a free centre. Returns false if nothing is left.
  bool find(Index target, std::vector<Piece> whole) {
    std::priority_queue pieces(std::less<Piece>(), std::move(whole));
    for (int tries = 0; tries < kMaxTries && !pieces.empty() && !tree_.exhausted(); ++tries) {
      const auto [box, own] = pieces.top();
      pieces.pop();
      const HitRegion* cover = cover_of(box, target);
      if (cover == nullptr) {
        page_.elements[target].click_point = box.centre();
        return true;
      }
      const Box cut = box & cover->box;
      for (const Box& rest : {Box{box.left, box.top, box.right, cut.top},
                              {box.left, cut.bottom, box.right, box.bottom},
                              {box.left, cut.top, cut.left, cut.bottom},
                              {cut.right, cut.top, box.right, cut.bottom}}) {
        if (std::min(rest.size().width, rest.size().height) >= kThinnestPiece) pieces.push({rest, own});
      }
    }
    return !pieces.empty();
  }

  Layout& page_;
  RegionTree tree_;
  std::vector<Index> receivers_;  // for each element, or -1
};

}  // namespace

std::vector<Index> find_click_points(Layout& page) {
  if (std::ranges::none_of(page.elements, &LayoutElement::interactive)) return {};
  if (!page.hit_regions.empty()) return ClickFinder(page).find_all();
  for (LayoutElement& element : page.elements) {
    if (element.interactive) element.click_point = element.box.centre();
  }
  return {};
}

}  // namespace layout

std::optional<Index> Layout::element_at(cv::Point2d point) const {
  for (Index i = std::ssize(hit_regions) - 1; i >= 0; --i) {
    if (hit_regions[i].box.contains(point)) return hit_regions[i].element;
  }
  for (Index i = std::ssize(elements) - 1; i >= 0 && hit_regions.empty(); --i) {
    if (elements[i].box.contains(point)) return i;
  }
  return std::nullopt;
}

std::optional<Index> Layout::target_of(Index element) const {
  require_within("element", element, 0, std::ssize(elements) - 1);
  std::optional<Index> target = element;
  while (target && !elements[*target].interactive)
    target = elements[*target].enabled ? elements[*target].parent
                                       : std::nullopt;  // a disabled control swallows clicks
  return target;
}

}  // namespace polyrope
