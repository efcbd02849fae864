#include <opencv2/core.hpp>

#include "modalities/layout/samples.h"
#include "polyrope/image.h"

namespace polyrope::testing {
namespace {

/// Around the pixels of exactly this colour.
Box box_of_colour(const cv::Mat3b& pixels, const cv::Vec3b& colour) {
  cv::Rect found;
  for (auto pixel = pixels.begin(); pixel != pixels.end(); ++pixel) {
    if (*pixel == colour) found |= cv::Rect(pixel.pos(), cv::Size(1, 1));
  }
  return {1.0 * found.x, 1.0 * found.y, 1.0 * found.br().x, 1.0 * found.br().y};
}

std::string scrolled_with(const std::string& from, const std::string& to) {
  return sample_with("scrolled-emulated.json", from, to);
}

// An emulated ratio leaves the snapshot in CSS pixels, and a display's own does not.
TEST(Snapshot, LandsOnTheScreenshotsPixelsThroughScrollFramesAndPixelRatio) {
  for (const std::string name : {"scrolled-emulated", "scrolled-display"}) {
    const cv::Mat screenshot = read_image(layout_sample(name + ".png"));
    const Layout page = read_layout(layout_sample(name + ".json"), {.picture = layout_sample(name + ".png")});
    const auto target = [&](const char* text) {
      return page.elements.at(page.target_of(index_of(page, text)).value());
    };
    EXPECT_THAT(target("Save").box, IsBox(box_of_colour(screenshot, {0, 0, 255}))) << name;
    EXPECT_THAT(target("Fixed").box, IsBox(box_of_colour(screenshot, {0, 255, 0}))) << name;
    EXPECT_THAT(target("Inner").box, IsBox(box_of_colour(screenshot, {255, 0, 0}))) << name;
    EXPECT_EQ(target("Save").role, "button");
    const double ratio = name == "scrolled-display" ? 2 : 1;
    EXPECT_THAT(page.from_file.inverse()(target("Save").box),
                IsBox({130 * ratio, 420 * ratio, 220 * ratio, 450 * ratio}));
  }
}

TEST(Snapshot, HasTheTextThatShowsLineByLineAndNoPassword) {
  const Layout page = read_layout(layout_sample("scrolled-emulated.json"));
  EXPECT_EQ(page.size, cv::Size(400, 300));
  EXPECT_THAT(texts_of(page),
              (Texts{"Save", "😀 Привет,", "wrapped world", "typed", "Password", "Shown", "Inner", "Fixed"}));
  // Hidden: a paragraph, a div, a b and two texts. Empty: two line breaks, each with its text. Off screen:
  // two paragraphs with their texts, and the clipped text.
  EXPECT_EQ(page.dropped, (Dropped{.hidden = 5, .empty = 4, .off_screen = 5}));
  EXPECT_EQ(page.elements[index_of(page, "Inner")].depth, 6);  // html, body, iframe, html, body, a
  EXPECT_THAT(page.warning, ::testing::StartsWith(R"("computedStyles" lacks "-webkit-text-security")"));
}

TEST(Snapshot, KeepsLinesWholeAndNamesAListsChoice) {
  EXPECT_THAT(texts_of(read_layout(layout_sample("typography.json"))),
              (Texts{"1.", "spaced out", "שלום abc עולם", "straße groß", "LOUD", "F", "irst", "Green"}));
}

TEST(Snapshot, NamesAListBoxsOptionsAndDropsWhatAnSvgOnlyDefines) {
  EXPECT_THAT(texts_of(read_layout(layout_sample("form.json"))),
              (Texts{"Drawn", "Apple", "Pear", "Unlock", "Locked", "Help", "Nested", "Open"}));
}

TEST(Snapshot, ClicksAListBoxThroughAnOption) {
  const Layout page = read_layout(layout_sample("form.json"));
  const LayoutElement& option = page.elements[index_of(page, "Apple")];
  EXPECT_EQ(page.elements[option.parent.value()].click_point, option.box.centre());
  EXPECT_EQ(page.warning, "");
}

TEST(Snapshot, TakesNoClicksOnTheControlsOfADisabledFieldset) {
  const Layout page = read_layout(layout_sample("form.json"));
  for (const std::string text : {"Pear", "Unlock", "Locked", "Help", "Nested", "Open"})
    EXPECT_EQ(page.target_of(index_of(page, text)).has_value(), text != "Locked" && text != "Nested") << text;
}

TEST(Snapshot, OfAPageTooWideForAPhoneLandsOnItsPixelsOrWarns) {
  const cv::Mat screenshot = read_image(layout_sample("phone.png"));
  std::string text = contents_of(layout_sample("phone.json"));
  const Layout page = parse_page(text, {.size = screenshot.size()});
  // The link around it hides its overflow, which does nothing in a line.
  EXPECT_THAT(page.elements[index_of(page, "Picture")].box, IsBox(box_of_colour(screenshot, {0, 0, 255})));
  EXPECT_EQ(page.warning, "");
  text.replace(text.find("layoutMetrics"), 6, "other");
  EXPECT_THAT(parse_page(text).warning, ::testing::HasSubstr("layoutMetrics"));
}

TEST(Snapshot, KeepsTheScrollBarsOfItsWindow) {
  const Layout page = parse_page(scrolled_with(R"("clientWidth":400,"clientHeight":300,"scale")",
                                               R"("clientWidth":385,"clientHeight":300,"scale")"));
  EXPECT_EQ(page.size, cv::Size(400, 300));
}

TEST(Snapshot, ReadsHalfAnEmojiAndTakesClicksInAnEditorButNotOnTheBody) {
  const Layout page = read_layout(layout_sample("phone.json"));
  EXPECT_EQ(page.target_of(index_of(page, "😀\uFFFD...")), std::nullopt);
  EXPECT_EQ(page.target_of(index_of(page, "Draft")), index_of(page, "Draft") - 1);
}

TEST(Snapshot, IsReadFromAWholeDevToolsMessage) {
  const std::string result = contents_of(layout_sample("scrolled-emulated.json"));
  EXPECT_EQ(parse_page(R"({"id": 7, "result": )" + result + "}").elements, parse_page(result).elements);
}

TEST(Snapshot, FitsAScreenshotOfTheFullPage) {
  const Layout page = read_layout(layout_sample("scrolled-emulated.json"), {.size = cv::Size(900, 1500)});
  EXPECT_EQ(page.elements[index_of(page, "Scrolled away")].box.top, 20);
}

TEST(Snapshot, WarnsWhenItCannotTellWhatIsHidden) {
  const Layout page = parse_page(scrolled_with("computedStyles", "other"));
  EXPECT_THAT(texts_of(page), ::testing::Contains("Invisible"));
  EXPECT_THAT(page.warning, ::testing::HasSubstr("computedStyles"));
}

TEST(Snapshot, HasStatesAndNoPasswordHoweverItIsMasked) {
  const Layout page = parse_page(sample_with("sign_in.json", R"("nodes":[)", R"("other":[)"));
  EXPECT_THAT(texts_of(page), (Texts{"Sign in", "Name", "Ada", "Password", "Revealed", "PIN", "Remember",
                                     "Guest", "Dark", "Later", "Reset", "Submit", "Arrow", "Framed"}));
  const auto element = [&](const char* text, int up = 0) { return page.elements[index_of(page, text) - up]; };
  EXPECT_EQ(element("Remember").checked, true);
  EXPECT_EQ(element("Guest").checked, false);
  EXPECT_EQ(element("Dark", 1).checked, true);
  EXPECT_EQ(element("Ada").checked, std::nullopt);
  for (const char* text : {"Later", "Reset"})
    EXPECT_FALSE(element(text, 1).enabled || element(text, 1).interactive);
}

TEST(AccessibilityTree, GivesASnapshotRolesNamesAndFocus) {
  const Layout page = read_layout(layout_sample("sign_in.json"));
  std::vector<std::string> controls;
  for (const LayoutElement& element : page.elements) {
    if (element.interactive && element.role != "LabelText")
      controls.push_back(element.role + ' ' + element.text);
    EXPECT_EQ(element.focused, element.text == "Ada");
    EXPECT_NE(element.text, "Arrow");
    EXPECT_FALSE(element.text.contains("hunter"));
  }
  // The frame has no tree here, so its link keeps its tag.
  EXPECT_THAT(controls, (Texts{"textbox Ada", "textbox Password", "textbox Revealed", "textbox PIN",
                               "checkbox Remember", "radio Guest", "switch Dark", "button Submit", "a "}));
  EXPECT_THAT([] { parse_page(sample_with("sign_in.json", R"("nodes":[)", R"("nodes":[],"other":[)")); },
              Refuses("one load of the page"));
}

TEST(AccessibilityTree, IsReadInAnyOrderAndSpellingAndItsErrorsNameALine) {
  const Layout plain = read_layout(layout_sample("sign_in.json"));
  const Index field = index_of(plain, "Revealed");
  // The first node with an id counts.
  const auto with_node = [&](const std::string& members) {
    return sample_with(
        "sign_in.json", R"("nodes":[)",
        "\"nodes\" : [\n{" + members + ", \"backendDOMNodeId\": " + plain.elements[field].id + "},");
  };
  const std::string odd = with_node(R"("other": ["\\", "\"]}"], "role": null, "name": {"value": "\u00e9\\"},
      "properties": [{"value": {"value": "true"}, "name": "checked"}, {"name": "url", "value": {"value": 1}}])");
  for (const std::string& text : {odd, R"({"id": 1, "result": )" + odd + "}"}) {
    const LayoutElement element = parse_page(text).elements[field];
    EXPECT_EQ(element.text, "é\\");
    EXPECT_EQ(element.checked, true);
  }
  EXPECT_THAT([&] { parse_page(with_node(R"("ignored": 0)")); },
              Refuses("line 2, column 13: the JSON must have true or false"));
  EXPECT_THAT([&] { parse_page(with_node(R"("name": {"value": 5})")); }, Refuses("must have a string"));
  EXPECT_THAT([&] { parse_page(odd.substr(0, odd.size() - 900)); }, Refuses("not valid JSON"));
}

TEST(Snapshot, WithAWrongIndexIsRefused) {
  const std::string cases[][3] = {
      {R"("parentIndex":[-1,0)", R"("parentIndex":[-1,1)", "documents[0].nodes.parentIndex[1] is 1"},
      {R"("nodeIndex":[0)", R"("nodeIndex":[9999)", "documents[0].layout.nodeIndex[0] is 9999"},
      {R"("start":[0,)", R"("start":[)", "documents[0].textBoxes.start has 10 entries"},
      {R"("index":[42],"value":[1])", R"("index":[42],"value":[0])", "content of two frames"},
  };
  for (const auto& each : cases)
    EXPECT_THAT([&] { parse_pages(scrolled_with(each[0], each[1])); }, Refuses(each[2]));
}

TEST(Passwords, StayOutOfNamesAndErrorsOrGetAWarning) {
  EXPECT_THAT(parse_page(sample_with("sign_in.json", R"("-webkit-text-security")", R"("color")")).warning,
              ::testing::HasSubstr("as dots"));
  std::string named = contents_of(layout_sample("sign_in.json"));
  const std::string name = R"("value":"Submit")";
  ASSERT_TRUE(named.contains(name));
  while (named.contains(name)) named.replace(named.find(name), name.size(), R"("value":"Copy hunter2")");
  for (const std::string& each : texts_of(parse_page(named))) EXPECT_FALSE(each.contains("hunter")) << each;
  EXPECT_THAT([] { parse_page(R"([{"role": "password", "text": "hunter2)"); },
              ::testing::ThrowsMessage<Error>(::testing::Not(::testing::HasSubstr("hunter"))));
}

}  // namespace
}  // namespace polyrope::testing
