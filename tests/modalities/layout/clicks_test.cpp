#include <fmt/core.h>

#include <map>

#include "modalities/layout/samples.h"
#include "polyrope/image.h"

namespace polyrope::testing {
namespace {

/// A page of pages/clicks, and what Chromium's elementFromPoint gave at each of its pixels.
class RecordedPage {
 public:
  explicit RecordedPage(const std::string& name)
      : layout(read_layout(layout_sample("clicks-" + name + ".json"))),
        ids_(read_image(layout_sample("clicks-" + name + ".png"))) {
    for (Index i = std::ssize(layout.elements) - 1; i >= 0; --i) by_id_[std::stoi(layout.elements[i].id)] = i;
  }

  /// None if it is not in the layout.
  std::optional<Index> chromium_at(cv::Point pixel) const {
    const auto found = by_id_.find(ids_(pixel)[0]);
    return found == by_id_.end() ? std::nullopt : std::optional(found->second);
  }

  /// As elementFromPoint does, it gives the element for its text and its pseudo-elements.
  std::optional<Index> ours_at(cv::Point pixel) const {
    std::optional<Index> hit = layout.element_at(pixel);
    while (hit && (layout.elements[*hit].role == "text" || layout.elements[*hit].role.starts_with("::")))
      hit = layout.elements[*hit].parent;
    return hit;
  }

  std::optional<Index> target(std::optional<Index> hit) const { return hit ? layout.target_of(*hit) : hit; }

  /// Chromium tests a square of one pixel, so at an edge it may give either side.
  bool is_at_edge(cv::Point pixel) const {
    for (const cv::Point step : {cv::Point(1, 1), {1, -1}, {-1, 1}, {-1, -1}}) {
      if (ids_(pixel + step) != ids_(pixel)) return true;
    }
    return false;
  }

  Layout layout;

 private:
  cv::Mat3b ids_;
  std::map<int, Index> by_id_;
};

bool takes_clicks(const Layout& page, const std::string& text) {
  return page.target_of(index_of(page, text)).has_value();
}

TEST(Clicks, LandWhereChromiumsDo) {
  // Round, rotated and clipped shapes count as their bounding boxes. And a snapshot does not list the
  // anonymous block that keeps clicks beside a line of text from the layers below it.
  const std::pair<const char*, double> least_shares[] = {{"header", 1},      {"modal", 1},   {"overlays", 1},
                                                         {"stacking", 0.99}, {"widgets", 1}, {"shapes", 0.9}};
  for (const auto& [name, least_share] : least_shares) {
    const RecordedPage page(name);
    int points = 0, same_element = 0, same_target = 0, inside = 0, same_inside = 0;
    std::map<std::pair<Index, Index>, cv::Point> misses;
    for (cv::Point pixel(2, 2); pixel.y < 299; pixel.y += 5) {
      for (pixel.x = 2; pixel.x < 399; pixel.x += 5) {
        const std::optional<Index> theirs = page.chromium_at(pixel), ours = page.ours_at(pixel);
        ++points;
        same_element += ours == theirs;
        same_target += page.target(ours) == page.target(theirs);
        if (page.is_at_edge(pixel)) continue;
        ++inside;
        same_inside += ours == theirs;
        if (ours != theirs) misses[{ours.value_or(-1), theirs.value_or(-1)}] = pixel;
      }
    }
    std::printf(
        "%s: of %d points, %d on the same element and %d on the same target; %d of %d away from edges\n",
        name, points, same_element, same_target, same_inside, inside);
    EXPECT_GT(inside, 3500) << name;
    EXPECT_GE(same_inside, least_share * inside) << name << ": " << ::testing::PrintToString(misses);
  }
}

TEST(Clicks, AtAClickPointReachItsElementInChromium) {
  int count = 0;
  for (const char* name : {"header", "modal", "overlays", "stacking", "widgets", "shapes"}) {
    const RecordedPage page(name);
    for (Index i = 0; i < std::ssize(page.layout.elements); ++i) {
      const LayoutElement& element = page.layout.elements[i];
      ASSERT_EQ(element.click_point.has_value(), element.interactive) << name << ' ' << i;
      if (!element.interactive) continue;
      EXPECT_EQ(page.target(page.chromium_at(*element.click_point)), i) << name;
      ++count;
    }
    EXPECT_EQ(page.layout.warning, "") << name;
  }
  EXPECT_GT(count, 45);
}

TEST(Clicks, DoNotReachWhatIsCoveredInertOrBehindAModalDialog) {
  const Layout header = RecordedPage("header").layout, modal = RecordedPage("modal").layout,
               overlays = RecordedPage("overlays").layout;
  for (const char* text : {"Under the header", "Under the banner"})
    EXPECT_FALSE(takes_clicks(header, text)) << text;
  for (const char* text : {"Half covered", "Home", "Undo"}) EXPECT_TRUE(takes_clicks(header, text)) << text;
  for (const char* text : {"Highest", "Behind", "typed", "Right behind", "Archive"})
    EXPECT_FALSE(takes_clicks(modal, text)) << text;
  for (const char* text : {"Delete", "Tell me"}) EXPECT_TRUE(takes_clicks(modal, text)) << text;
  for (const char* text : {"Dimmed", "Under glass", "Inert", "No pointer", "Under the menu"})
    EXPECT_FALSE(takes_clicks(overlays, text)) << text;
  for (const char* text : {"Close", "Seen", "Under nothing", "Styled", "Rename"})
    EXPECT_TRUE(takes_clicks(overlays, text)) << text;
}

TEST(Clicks, AvoidTheMiddleOfALinkThatWraps) {
  const RecordedPage page("header");
  const Index link = page.layout.target_of(index_of(page.layout, "a link that")).value();
  const LayoutElement& element = page.layout.elements[link];
  EXPECT_NE(page.chromium_at(element.box.centre()), link);
  EXPECT_EQ(page.chromium_at(element.click_point.value()), link);
}

TEST(Clicks, GoToWhatShowsAHandUnderADelegatedListener) {
  const Layout page = RecordedPage("widgets").layout;
  const auto role_of_target = [&](const char* text) {
    return page.elements[page.target_of(index_of(page, text)).value()].role;
  };
  EXPECT_EQ(role_of_target("first"), "span");
  EXPECT_EQ(role_of_target("or not"), "ul");
  // The links around these have no box.
  EXPECT_EQ(role_of_target("No box"), "div");
  EXPECT_EQ(role_of_target("Only a float"), "div");
}

TEST(Clicks, AreGuessedWithAWarningWithoutPaintOrder) {
  const Layout page = parse_page(sample_with("clicks-header.json", "paintOrders", "other"));
  const Index link = page.target_of(index_of(page, "Under the header")).value();
  EXPECT_NE(page.target_of(page.element_at(page.elements[link].box.centre()).value()), link);
  EXPECT_THAT(page.warning, ::testing::HasSubstr("includePaintOrder"));
}

TEST(Clicks, StopAtAModalDialogWithoutTheStyleThatNamesIt) {
  EXPECT_FALSE(
      takes_clicks(parse_page(sample_with("clicks-modal.json", "\"overlay\"", "\"other\"")), "Behind"));
}

TEST(Taps, AreGivenUpWithAWarningInAPileOfCrossingStrips) {
  std::string dump = "<hierarchy>";
  for (int i = 0; i < 10'000; ++i) {
    const int x = i * 7919 % 2000, y = i * 104729 % 1999;
    dump += fmt::format("<node clickable='true' bounds='[{},{}][{},{}]'/>", x, y, x + (i % 2 ? 3 : 2000),
                        y + (i % 2 ? 2000 : 3));
  }
  EXPECT_THAT(parse_page(dump + "</hierarchy>").warning, ::testing::HasSubstr("no click point"));
}

TEST(Taps, PassThroughPlainViewsAndFollowAndroidsDrawingOrder) {
  const Layout screen = parse_page(R"(<hierarchy><node bounds="[0,0][100,100]">
    <node text="Top" clickable="true" drawing-order="2" bounds="[0,0][100,30]"/>
    <node text="Under" clickable="true" drawing-order="1" bounds="[0,0][50,30]"/>
    <node text="Half" clickable="true" drawing-order="1" bounds="[50,0][100,50]"/>
    <node text="Pane" drawing-order="3" bounds="[0,0][100,100]"/></node></hierarchy>)");
  EXPECT_EQ(screen.element_at({10, 10}), index_of(screen, "Top"));
  EXPECT_EQ(screen.element_at({10, 90}), index_of(screen, "Pane"));
  EXPECT_FALSE(takes_clicks(screen, "Under"));
  EXPECT_EQ(screen.elements[index_of(screen, "Half")].click_point, cv::Point2d(75, 40));
}

TEST(Clicks, StopAtADisabledControlButPassADisabledLabel) {
  const Layout screen = parse_page(R"(<hierarchy><node bounds="[0,0][100,100]" clickable="true">
    <node bounds="[0,0][100,80]" enabled="false"><node bounds="[0,0][100,80]" text="Label"/></node>
    <node bounds="[0,80][100,100]" enabled="false" clickable="true" text="Pay"/></node></hierarchy>)");
  EXPECT_TRUE(screen.elements[0].interactive);
  EXPECT_EQ(screen.target_of(screen.element_at({50, 40}).value()), 0);
  EXPECT_EQ(screen.target_of(screen.element_at({50, 90}).value()), std::nullopt);
}

TEST(Clicks, ReachNothingBehindAnIosAlert) {
  const Layout screen =
      parse_page(R"(<AppiumAUT><XCUIElementTypeApplication x="0" y="0" width="100" height="200">
    <XCUIElementTypeButton label="Behind" x="0" y="0" width="50" height="20"/>
    <XCUIElementTypeAlert x="10" y="80" width="80" height="60">
      <XCUIElementTypeButton label="OK" x="10" y="120" width="80" height="20"/>
    </XCUIElementTypeAlert></XCUIElementTypeApplication></AppiumAUT>)");
  EXPECT_FALSE(screen.elements[index_of(screen, "Behind")].interactive);
  EXPECT_TRUE(screen.elements[index_of(screen, "OK")].interactive);
}

}  // namespace
}  // namespace polyrope::testing
