#include "modalities/layout/samples.h"

namespace polyrope::testing {
namespace {

const char* const kIosSource = R"(<?xml version="1.0" encoding="UTF-8"?>
<AppiumAUT><XCUIElementTypeApplication type="XCUIElementTypeApplication" x="0" y="0" width="300" height="600">
  <XCUIElementTypeNavigationBar name="Title" x="0" y="0" width="300" height="60">
    <XCUIElementTypeButton name="back" label="Back" x="0" y="10" width="80" height="40"/>
  </XCUIElementTypeNavigationBar>
  <XCUIElementTypeOther visible="false" x="inf" y="inf" width="0" height="0">
    <XCUIElementTypeCell label="Scrolled under" x="0" y="20" width="300" height="40"/>
  </XCUIElementTypeOther>
  <XCUIElementTypeTextField value="Ada" label="Name" x="0" y="100" width="300" height="40"/>
  <XCUIElementTypeSecureTextField value="hunter2" placeholderValue="PIN" x="0" y="150" width="300" height="40"/>
  <XCUIElementTypeSwitch value="1" label="Dark" enabled="false" x="0" y="200" width="60" height="40"/>
  <XCUIElementTypeWindow x="0" y="0" width="300" height="600"/>
</XCUIElementTypeApplication></AppiumAUT>)";

TEST(Ios, IsScaledFromPointsAndHasStates) {
  const Layout screen = parse_page(kIosSource, {.size = cv::Size(900, 1800)});
  EXPECT_THAT(texts_of(screen), (Texts{"Back", "Scrolled under", "Ada", "PIN", "Dark"}));
  EXPECT_EQ(
      screen.elements[2],
      (LayoutElement{
          {0, 30, 240, 150}, "Back", "Button", 1, 2, true, "back", {}, false, true, cv::Point2d(120, 90)}));
  EXPECT_EQ(screen.elements[6],
            (LayoutElement{{0, 600, 180, 720}, "Dark", "Switch", 0, 1, false, "", true, false, false}));
  EXPECT_EQ(screen.dropped, Dropped{.hidden = 1});
  EXPECT_FALSE(screen.elements[index_of(screen, "Scrolled under")].interactive);
  EXPECT_EQ(screen.element_at({450, 360}), index_of(screen, "Ada"));
}

TEST(Ios, IsReadFromWebDriversReply) {
  const Layout screen = parse_page(
      R"({"value": "<XCUIElementTypeApplication label='Shop' x='0' y='0' width='30' height='60'/>"})");
  EXPECT_THAT(screen.elements, (Elements{{{0, 0, 30, 60}, "Shop", "Application"}}));
}

TEST(Android, HasIdsAndStatesAndNoPassword) {
  const Layout screen = parse_page(R"(<hierarchy>
    <node text="hunter2" content-desc="PIN: hunter2" hint="PIN" password="true" focused="true"
          resource-id="shop:id/pin" checkable="false" checked="false" bounds="[0,0][90,40]">
      <node text="hunter2" bounds="[0,0][60,40]"/></node>
    <node text="Stay" checkable="true" checked="false" bounds="[0,50][90,90]"/></hierarchy>)");
  EXPECT_THAT(texts_of(screen), (Texts{"PIN", "Stay"}));
  EXPECT_EQ(screen.elements[0],
            (LayoutElement{{0, 0, 90, 40}, "PIN", "node", {}, 0, false, "shop:id/pin", {}, true}));
  EXPECT_EQ(screen.elements[2].checked, false);
}

TEST(Android, ReadsADumpOfAllWindowsAfterAdbsMessages) {
  const std::vector<Layout> screens = parse_pages(R"(* daemon started successfully
    at Tool.<init>(Tool.java:1)
<?xml version='1.0' encoding='UTF-8' standalone='yes' ?><displays><display id="0">
  <window layer="1" bounds="[0,60][100,200]"><hierarchy><node text="Keys" bounds="[0,60][100,200]"/></hierarchy></window>
  <window layer="0" bounds="[0,0][100,200]"><hierarchy rotation="0">
    <node text="Send" clickable="true" bounds="[0,150][100,200]"/></hierarchy></window></display>
  <display id="2"><window layer="0" bounds="[0,0][80,40]"/></display></displays>)");
  ASSERT_EQ(screens.size(), 2);
  EXPECT_EQ(screens[0].size, cv::Size(100, 200));
  EXPECT_EQ(screens[1].size, cv::Size(80, 40));
  EXPECT_EQ(screens[0].element_at({50, 170}), index_of(screens[0], "Keys"));
  EXPECT_FALSE(screens[0].elements[index_of(screens[0], "Send")].interactive);
}

TEST(BoxList, HasIdsAndStatesAndNoPassword) {
  const Layout screen = parse_page(R"([{"box": [0, 0, 8, 8], "id": 7, "checked": true, "focused": "yes"},
    {"box": [0, 0, 8, 8], "type": "Password", "text": "hunter2", "label": "PIN", "interactive": true, "enabled": false}])");
  EXPECT_THAT(screen.elements,
              (Elements{{{0, 0, 8, 8}, "", "", {}, 0, false, "7", true},
                        {{0, 0, 8, 8}, "PIN", "Password", {}, 0, false, "", {}, false, false}}));
  EXPECT_THAT(screen.warning, ::testing::StartsWith("[0].focused is not read"));
}

}  // namespace
}  // namespace polyrope::testing
