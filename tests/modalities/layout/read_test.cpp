#include <fmt/core.h>

#include "modalities/layout/samples.h"

namespace polyrope::testing {
namespace {

const std::string kDump = R"(<?xml version='1.0' encoding='UTF-8' standalone='yes' ?>
<hierarchy rotation="0">
  <node class="android.widget.FrameLayout" text="" bounds="[0,0][400,800]">
    <node class="android.view.View" text="" clickable="true" bounds="[10,20][210,80]">
      <node class="android.view.View" bounds="[0,0][0,0]">
        <node class="android.widget.TextView" text=" 設定 &amp; more " content-desc="No" bounds="[30,30][130,70]"/>
      </node>
    </node>
    <node class="android.widget.Button" content-desc="Send" clickable="true" enabled="false" bounds="[300,780][420,840]"/>
    <node class="android.widget.TextView" text="Below" bounds="[0,900][400,950]"/>
  </node>
</hierarchy>UI hierchary dumped to: /dev/tty
)";

const std::string kOmniLines =
    R"(icon 0: {'type': 'icon', 'bbox': [0.5, 0.5, 0.75, 1.01], 'interactivity': True, 'content': None}
icon 1: {'type': 'text', 'bbox': [0.5, 0.1, 0.75, 0.25], 'interactivity': False, 'content': "It's None "}
icon 2: {'type': 'icon', 'bbox': [0.0, 0.125, 0.25, 0.25], 'interactivity': True, 'content': '"True" \'猫\'\xa0'}
)";

const std::string kTsvHeader = "level\tleft\ttop\twidth\theight\ttext\n";

std::string repeated(const std::string& piece, int times) {
  std::string text;
  for (int i = 0; i < times; ++i) text += piece;
  return text;
}

/// The element, taking clicks at its centre.
LayoutElement clickable(LayoutElement element) {
  element.interactive = true;
  element.click_point = element.box.centre();
  return element;
}

TEST(Android, KeepsTheTreeOfWhatShows) {
  const Layout screen = parse_page(kDump);
  EXPECT_EQ(screen.size, cv::Size(400, 800));
  EXPECT_THAT(screen.elements,
              (Elements{{{0, 0, 400, 800}, "", "FrameLayout"},
                        clickable({{10, 20, 210, 80}, "", "View", 0, 1}),
                        {{30, 30, 130, 70}, "設定 & more", "TextView", 1, 2},
                        {{300, 780, 400, 800}, "Send", "Button", 0, 1, false, "", {}, false, false}}));
  EXPECT_EQ(screen.dropped, (Dropped{.empty = 1, .off_screen = 1}));
  EXPECT_EQ(screen.element_at({50, 50}), 2);
  EXPECT_EQ(screen.element_at({400, 50}), std::nullopt);
  EXPECT_EQ(screen.target_of(2), 1);
  EXPECT_EQ(screen.target_of(3), std::nullopt);
}

TEST(Android, ReadsAppiumsForm) {
  const Layout screen = parse_page(R"(<hierarchy width="400" height="800">
    <android.widget.Button text="OK" clickable="true" displayed="true" bounds="[50,300][350,500]"/>
    <android.widget.Button text="Gone" displayed="false" bounds="[50,300][350,500]"/>
    <android.widget.Toast class="android.widget.Toast" text="Saved" displayed="true"/></hierarchy>)");
  EXPECT_EQ(screen.size, cv::Size(400, 800));
  EXPECT_THAT(screen.elements, (Elements{clickable({{50, 300, 350, 500}, "OK", "Button"})}));
  EXPECT_EQ(screen.dropped, (Dropped{.hidden = 1, .empty = 1}));
}

TEST(Android, IsScaledToASmallerScreenshotButNotStretchedOverTheSystemBars) {
  EXPECT_THAT(parse_page(kDump, {.size = cv::Size(200, 400)}).elements[1].box, IsBox({5, 10, 105, 40}));
  EXPECT_THAT(parse_page(kDump, {.size = cv::Size(400, 860)}).elements[1].box, IsBox({10, 20, 210, 80}));
  EXPECT_THAT([] { parse_page(kDump, {.size = cv::Size(800, 400)}); }, Refuses("another shape"));
}

TEST(Android, DoesNotStretchADialogThatHasTheScreensShape) {
  const char* dialog = "<hierarchy><node bounds='[20,40][380,760]'/></hierarchy>";
  EXPECT_THAT(parse_page(dialog, {.size = cv::Size(400, 800)}).elements[0].box, IsBox({20, 40, 380, 760}));
  EXPECT_THAT([&] { parse_page(dialog, {.size = cv::Size(200, 400)}); }, Refuses("the screen's own size"));
}

TEST(LayoutFiles, JoinTheHalvesOfAnEmojiAndReplaceOneThatIsAlone) {
  for (
      const char* file :
      {R"(<hierarchy><node bounds="[0,0][9,9]" text="&#56832;&#55357;&#56832;한\ud83d&#55357;"/></hierarchy>)",
       R"([{"box": [0, 0, 9, 9], "text": "\ude00\uD83D\uDE00\ud55c\\ud83d\ud83d"}])"}) {
    EXPECT_THAT(texts_of(parse_page(file)), (Texts{"\uFFFD😀한\\ud83d\uFFFD"})) << file;
  }
}

TEST(LayoutFiles, GiveUtf8EvenForAReferenceToNoCharacter) {
  const Layout page = parse_page(
      R"(<hierarchy><node bounds="[0,0][9,9]" class="&#56832;" text="a&#2147483646;&#x110000;b"/></hierarchy>)");
  EXPECT_EQ(page.elements.at(0).role, "\uFFFD");
  EXPECT_EQ(page.elements.at(0).text, "a\uFFFD\uFFFDb");
}

TEST(Ocr, GivesTheSameWordsFromTsvAndHocr) {
  const Layout page = read_layout(layout_sample("letter.tsv"));
  EXPECT_EQ(page.size, cv::Size(520, 220));
  EXPECT_THAT(texts_of(page), (Texts{"Delivery", "note", "Two", "\"cedar\"", "beds", "&", "one", "can",
                                     "Total:", "$43.50", "<paid>"}));
  EXPECT_EQ(page.elements[1], (LayoutElement{{209, 46, 296, 71}, "note", "word"}));
  EXPECT_EQ(read_layout(layout_sample("letter.hocr")).elements, page.elements);
}

TEST(Ocr, ReadsMarkupInWordsAndLinesWithoutWords) {
  const Layout page = parse_page(R"(<html><div class="ocr_page" title='image "a; bbox 1.png"; bbox 0 0 90 60'>
    <span class="ocr_line" title="bbox 0 0 90 20" dir="rtl">
      <span class="ocrx_word" title="x_wconf 9; bbox 50 0 90 20"><strong>של</strong>ום</span>
      <span class="ocrx_word" title="bbox 0 0 40 20"> <span class="ocrx_cinfo" title="x_bboxes 0 0 9 9">a</span>
        <span class="ocrx_cinfo" title="x_confs 2">o</span> <span class="ocrx_cinfo" title="x_bboxes 9 0 19 9">b</span></span>
      <span class="ocrx_word" title="bbox 0 0 5 5"> </span></span>
    <span class="ocr_line" title="bbox 0 30 90 50"><b>two</b>
      <i>words</i></span></div></html>)");
  EXPECT_THAT(page.elements, (Elements{{{50, 0, 90, 20}, "שלום", "word"},
                                       {{0, 0, 40, 20}, "ab", "word"},
                                       {{0, 30, 90, 50}, "two words", "line"}}));
  EXPECT_EQ(page.dropped, Dropped{.empty = 1});
}

TEST(Ocr, KeepsPagesApart) {
  const ScratchFolder folder;
  const auto file = folder.write(
      "two", kTsvHeader + "1\t0\t0\t90\t60\n5\t1\t2\t3\t4\tone\n1\t0\t0\t60\t90\t\n5\t1\t2\t3\t4\ttwo");
  EXPECT_EQ(read_pages(file).size(), 2);
  EXPECT_EQ(read_layout(file, {.page = 2}).size, cv::Size(60, 90));
  EXPECT_THAT(texts_of(read_layout(file, {.page = 2})), (Texts{"two"}));
  EXPECT_THAT([&] { read_layout(file); }, Refuses("two: it has 2 pages"));
  EXPECT_THAT([&] { read_layout(file, {.page = 3}); }, Refuses("page is 3"));
}

TEST(Ocr, FitsAPageToThatPageOfItsScan) {
  const ScratchFolder folder;
  const auto file = folder.write("two", kTsvHeader + "1\t0\t0\t30\t20\t\n1\t0\t0\t20\t30\t\n");
  const auto scan = folder.write("scan", "P5 3 2 255\nabcdefP5 2 3 255\nabcdef");
  EXPECT_EQ(read_layout(file, {.picture = scan, .page = 2}).size, cv::Size(2, 3));
  EXPECT_THAT([&] { read_pages(file, {.picture = scan}); }, Refuses("scan: it has 2 pages"));
}

TEST(Ocr, UndoesASpreadsheetsQuotationMarksButNotAWordsOwn) {
  std::string table = kTsvHeader + "1\t0\t0\t90\t60\t\n";
  for (const char* cell : {R"("so")", R"("""so""")", R"(")", R"("")", R"("""")", R"("5""")"}) {
    table += fmt::format("5\t1\t2\t3\t4\t{}\n", cell);
  }
  EXPECT_THAT(texts_of(parse_page(table)), (Texts{R"("so")", R"("so")", R"(")", R"("")", R"(")", R"(5")"}));
}

TEST(OmniParser, IsScaledAndPutInReadingOrder) {
  const Layout screen = parse_page(kOmniLines, {.size = cv::Size(200, 80)});
  EXPECT_THAT(screen.elements, (Elements{clickable({{0, 10, 50, 20}, "\"True\" '猫'", "icon"}),
                                         {{100, 8, 150, 20}, "It's None", "text"},
                                         clickable({{100, 40, 150, 80}, "", "icon"})}));
  const char* json = R"({"parsed_content_list": [
    {"type": "text", "bbox": [0.5, 0.1, 0.75, 0.25], "interactivity": false, "content": "It's None "}]})";
  EXPECT_THAT(parse_page(json, {.size = screen.size}).elements, (Elements{screen.elements[1]}));
}

TEST(BoxList, TakesEdgesOrPlaywrightsBoxesInTheirOwnOrder) {
  const Layout screen = parse_page(R"([[0, 50, 90, 60], null, {"box": null, "text": "Unseen"},
    {"x": -5, "y": 2, "width": 15, "height": 4, "text": "A", "role": "link", "interactive": true, "parent": 0},
    {"box": {"x": 1, "y": -9, "width": 5, "height": 4}}])");
  EXPECT_EQ(screen.size, cv::Size(90, 60));
  EXPECT_THAT(screen.elements, (Elements{{{0, 50, 90, 60}}, clickable({{0, 2, 10, 6}, "A", "link", 0, 1})}));
  EXPECT_EQ(screen.dropped, (Dropped{.hidden = 2, .off_screen = 1}));
  EXPECT_THAT(parse_page("[[1, 2, 3, 4]]", {.size = cv::Size(30, 40)}).elements[0].box, IsBox({1, 2, 3, 4}));
  EXPECT_THAT(parse_page(R"({"width": 10, "height": 20, "elements": [[0, 0.5, 1, 1]]})").elements[0].box,
              IsBox({0, 10, 10, 20}));
}

TEST(BoxList, WarnsOfAKeyThatItDoesNotRead) {
  EXPECT_EQ(parse_page(kOmniLines, {.size = cv::Size(200, 80)}).warning, "");
  EXPECT_THAT(parse_page(R"([{"box": [1, 2, 3, 4], "Text": "A"}])").warning,
              ::testing::StartsWith("[0].Text is not read"));
}

TEST(LayoutFiles, ReadTheSameHoweverTheyAreSaved) {
  const auto with_line_ends = [](const std::string& text, const std::string& end) {
    std::string changed;
    for (const char c : text) changed += c == '\n' ? end : std::string(1, c);
    return changed;
  };
  const auto sample = [](const char* name) { return contents_of(layout_sample(name)); };
  for (const std::string& text : {kDump, sample("letter.tsv"), sample("letter.hocr"), sample("letter.xml"),
                                  sample("letter.html"), sample("scrolled-display.json")}) {
    const Layout clean = parse_page(text);
    for (const std::string& saved : {"\uFEFF" + text, with_line_ends(text, "\r\n"),
                                     with_line_ends(text, "\r"), with_line_ends("\n" + text, " \n\n")}) {
      EXPECT_EQ(parse_page(saved).elements, clean.elements) << saved.substr(0, 60);
    }
  }
  const std::u16string_view wide = u"\uFEFF[{\"box\": [1, 2, 3, 4],\r\n\"text\": \"猫😀\"}]";
  EXPECT_THAT(texts_of(parse_page({reinterpret_cast<const char*>(wide.data()), 2 * wide.size()})),
              (Texts{"猫😀"}));
}

TEST(LayoutFiles, AreRefusedWithThePlaceOfTheFault) {
  std::string chain = "[[0, 0, 9, 9]";
  for (int i = 0; i < kMaxLayoutDepth; ++i)
    chain += fmt::format(R"(, {{"box": [0, 0, 9, 9], "parent": {}}})", i);
  const std::pair<std::string, std::string> cases[] = {
      {" \n", "empty"},
      {"Dear reader", "line 1: this is not XML, JSON"},
      {"[\n\"caf\xE9\"]", "line 2, column 5: this is not UTF-8"},
      {"[[1, 2, 3, 4],\n[1, 2", "line 2"},
      {"[[1, 2, 3, 4], [1, 2, 3]]", "[1] is an array, but must be a list of four numbers"},
      {R"([{"box": [1, 2, "3", 4]}])", "[0].box[2] is \"3\""},
      {"[[50, 60, 10, 10]]", "in the order left, top, right, bottom"},
      {"[[0, 0, 1e300, 4]]", "[0][2]"},
      {R"([{"text": "A"}])", "[0].box is missing"},
      {R"([{"box": [1, 2, 3, 4], "parent": 0}])", "[0].parent is 0"},
      {R"({"boxes": []})", "neither a list of boxes"},
      {"[]", "size"},
      {kOmniLines, "give the screenshot's size"},
      {kOmniLines + "icon 3: {'type': }", "line 4"},
      {"\n" + repeated("[", 100'000), "line 2, column 65: the JSON is nested"},
      {std::string("[[1, 2, 3, 4]]\0[", 16), "line 1, column 15 is a zero byte"},
      {"[" + repeated("0,", kMaxLayoutElements) + "0]", "elements are past the limit"},
      {chain + "]", "[1000]: the nesting"},
      {"<hierarchy>\n" + repeated("<a>", 100'000) + repeated("</a>", 100'000) + "</hierarchy>",
       "line 2, column 3002: the nesting"},
      {"<hierarchy>\n<node>\n</hierarchy>", "line 3, column 3: not valid XML"},
      {"<hierarchy>\n<node bounds='[1,2][3]'/></hierarchy>", "line 2, column 2: bounds is \"[1,2][3]\""},
      {"<hierarchy><node bounds='[1,2][3,4]' clickable='yes'/></hierarchy>", "clickable is \"yes\""},
      {"<hierarchy><node/></hierarchy>", "bounds is \"\""},
      {"<hierarchy/>\n<hierarchy/>", "line 2, column 2: a second document"},
      {"adb says\n<hierarchy>\n<node/></hierarchy>", "line 3, column 2: bounds"},
      {"<AppiumAUT>\n<XCUIElementTypeButton x='1'/></AppiumAUT>", "line 2, column 2: y is \"\""},
      {"<svg/>", "not hOCR, nor is it Android"},
      {"\n<p class='ocr_page' title='bbox 0 0 9'/>", "line 2: bbox is \"0 0 9\""},
      {"<div class='ocr_page'>\n<b class='ocrx_word'>a</b></div>", "line 2: the title has no bbox"},
      {"<html>\n<div class='ocr_page'>\n<p>a", "line 2: the file is cut short"},
      {std::string("<p>\0", 4), "line 1, column 4 is a zero byte"},
      {"<html>\n<div class='ocr_pa", "cut short"},
      {"<html>\n" + repeated("<b>", 100'000), "line 2: the nesting"},
      {"<doc>\n<page width='9' height='x'/></doc>", "line 2: height is \"x\""},
      {"<alto><Page><TextLine>\n<String CONTENT='a' HPOS='1'/></TextLine></Page></alto>",
       "line 2, column 2: VPOS"},
      {R"({"rec_texts": ["a"], "rec_polys": []})", "rec_polys has 0 entries"},
      {"{\"dt_polys\": [\n\n],\n\n\"rec_polys\": [1 2]}", "line 5"},
      {R"([[[[[1, 2], [3], [5, 6]], ["a", 1]]]])", "[0][0][0][1] is an array, but must be a point"},
      {R"({"nodes": [{"nodeId": "1"}]})", "an accessibility tree has no boxes"},
      {R"({"elements": [], "hit_regions": [{"box": [0, 0, 1, 1], "element": 0}]})",
       "hit_regions[0].element is 0"},
      {kTsvHeader + "1\t0\t0\t90,5\t60\t\n", "line 2: width is \"90,5\""},
      {kTsvHeader + "1\t0\t0\n", "line 2 has 3 cells"},
      {kTsvHeader + "5\t1\t2\t3\t4\tearly\n", "line 2: a word comes before"},
  };
  for (const auto& each : cases) EXPECT_THAT([&] { parse_pages(each.first); }, Refuses(each.second));
}

}  // namespace
}  // namespace polyrope::testing
