#include "modalities/layout/samples.h"

namespace polyrope::testing {
namespace {

Layout hocr_page(const std::string& content) {
  return parse_page(
      "<!DOCTYPE html><meta charset=latin1><title></title><DIV CLASS=ocr_page title='bbox 0 0 90 60'>" +
      content + "</DIV>");
}

std::string hocr_word(const std::string& content) {
  return "<span class=ocrx_word title='bbox 0 0 9 9'>" + content + "</span>";
}

TEST(Hocr, IsHtmlWithItsEntitiesAndAlternatives) {
  const std::pair<const char*, const char*> words[] = {
      {"caf&eacute;&nbsp;&amp;&#x732B;é", "café\u00A0&猫é"},
      {"AT&T", "AT&T"},
      {"&amp;lt;", "&lt;"},
      {"it&#146;s", "it’s"},
      {"&#55357;&#56832;", "😀"},
      {"<b>New</b> <i>York</i><!-- no -->", "New York"},
      {"1<span class=alternatives> <del>6</del> <ins>5</ins> <ins>3</ins> </span>0", "150"},
      {"<span class=ocrx_cinfo>a</span>\n<span class=ocrx_cinfo>b</span>", "ab"},
      {"on\n<span class=ocrx_cinfo><span class=ocrx_cinfo title='x_confs 9'>0</span></span>", "on"},
      {"<span class=ocrx_word title='x_wconf 9'>old</span>", "old"},
  };
  for (const auto& [html, text] : words) EXPECT_THAT(texts_of(hocr_page(hocr_word(html))), (Texts{text}));
  EXPECT_THAT(texts_of(hocr_page("<span class=alternatives><ins>" + hocr_word("into") + "</ins><del>" +
                                 hocr_word("in") + hocr_word("to") + "</del></span>")),
              (Texts{"into"}));
}

TEST(Hocr, GivesLinesAndBlocksThatHaveNoWordsWithBoxes) {
  const Layout page = hocr_page(R"(<span class=ocr_header title='bbox 0 0 90 9'>Head</span><br>
    <span class=ocrx_line title='bbox 0 10 90 19'><span class=ocrx_word>no</span> <span class=ocrx_word>boxes</span></span>
    <span class=ocr_caption title='bbox 0 20 90 29'/><div class=ocr_photo title='bbox 0 0 9 9'></div>
    <p class=ocr_par title='bbox 0 30 90 60'>two<br>lines)");
  EXPECT_THAT(page.elements, (Elements{{{0, 0, 90, 9}, "Head", "line"},
                                       {{0, 10, 90, 19}, "no boxes", "line"},
                                       {{0, 30, 90, 60}, "two lines", "block"}}));
  EXPECT_EQ(page.dropped, Dropped{.empty = 1});
}

TEST(Hocr, ReadsFilesThatWereJoinedAndPagesWithoutASize) {
  const std::string letter = contents_of(layout_sample("letter.hocr"));
  EXPECT_EQ(parse_pages(letter + letter).at(1).elements, parse_page(letter).elements);
  EXPECT_EQ(parse_page("<div class=ocr_page>" + hocr_word("a") + "</div>").size, cv::Size(9, 9));
}

TEST(Alto, GivesTheSameWordsAsTsv) {
  const Layout page = read_layout(layout_sample("letter.xml"));
  EXPECT_EQ(page.size, cv::Size(520, 220));
  EXPECT_EQ(page.elements, read_layout(layout_sample("letter.tsv")).elements);
}

TEST(Alto, IsScaledFromItsUnitAndKeepsHyphensAndLines) {
  const Layout page = parse_page(R"(<!-- <hierarchy> --><a:alto xmlns:a="urn:alto">
    <a:Description><a:MeasurementUnit>mm10</a:MeasurementUnit></a:Description><a:Page WIDTH="2000" HEIGHT="1000">
    <a:TextLine><a:String CONTENT="har" SUBS_CONTENT="harbour" HPOS="100" VPOS="100" WIDTH="300.0" HEIGHT="50">
      <a:ALTERNATIVE>bar</a:ALTERNATIVE></a:String><a:HYP CONTENT="-" HPOS="400" VPOS="100" WIDTH="20"/></a:TextLine>
    <a:TextLine HPOS="0" VPOS="200" WIDTH="900" HEIGHT="50"><a:String CONTENT="bour"/><a:SP/><a:String CONTENT="dues"/>
    </a:TextLine></a:Page></a:alto>)",
                                 {.size = cv::Size(1000, 500)});
  EXPECT_THAT(page.elements,
              (Elements{{{50, 50, 210, 75}, "har-", "word"}, {{0, 100, 450, 125}, "bour dues", "line"}}));
  EXPECT_THAT(
      [] {
        parse_page("<alto><MeasurementUnit>mm10</MeasurementUnit><Page/></alto>", {.size = cv::Size(9, 9)});
      },
      Refuses("the Page needs a WIDTH"));
}

TEST(Pdftotext, IsScaledFromPoints) {
  const Layout page = read_layout(layout_sample("letter.html"), {.size = cv::Size(936, 504)});
  EXPECT_EQ(texts_of(page), texts_of(read_layout(layout_sample("letter.tsv"))));
  EXPECT_THAT(page.elements[1].box, IsBox({2 * 183.536125, 2 * 54.897947, 2 * 250.825185, 2 * 86.617672}));
}

TEST(Pdftotext, KeepsTheWordsOfARotatedPage) {
  const char* file =
      R"(<doc><page width="200" height="400"><word xMin="300" yMin="40" xMax="320" yMax="50">Far</word>
    </page></doc>)";
  EXPECT_EQ(parse_page(file).size, cv::Size(400, 200));
  EXPECT_THAT(parse_page(file, {.size = cv::Size(800, 400)}).elements.at(0).box, IsBox({600, 80, 640, 100}));
}

TEST(PaddleOcr, GivesTheSameLinesInEveryForm) {
  const std::string polygon = "[[10.0, 12.0], [50.0, 10.0], [52.0, 30.0], [11.0, 31.0]]",
                    saved = "[" + polygon + R"(, ["It's 猫", 0.9]])",
                    printed = "[" + polygon + R"(, ("It's 猫", 0.9)])",
                    result = R"({"dt_polys": [0, 0], "rec_texts": ["It's 猫"], "rec_polys": [)" + polygon +
                             R"(], "rec_scores": ["]\"", {}] })";
  for (const std::string& file :
       {"[" + saved + "]", "[[" + saved + "]]", printed, "[[" + printed + "]]",
        "[2024/01/01 09:00:00] ppocr DEBUG: Namespace(a='[[')\n[2024/01/01 09:00:01] ppocr INFO: " + printed,
        "a [1].png\t[{\"transcription\": \"It's 猫\", \"points\": " + polygon + "}]\n", result,
        "[{\"res\": " + result + "}]", R"({"result": {"ocrResults": [{"prunedResult": )" + result + "}]}}",
        std::string(R"({"rec_texts": ["It's 猫"], "rec_boxes": [[10, 10, 52, 31]]})")}) {
    EXPECT_THAT(parse_page(file, {.size = cv::Size(90, 60)}).elements,
                (Elements{{{10, 10, 52, 31}, "It's 猫", "line"}}))
        << file;
  }
  EXPECT_EQ(parse_page(printed + "\n" + printed).elements.size(), 2);
  EXPECT_EQ(parse_pages("[null, [" + saved + "], []]").size(), 3);
  EXPECT_THAT(parse_page("blank.png\t[]", {.size = cv::Size(90, 60)}).elements, (Elements{}));
}

TEST(PaddleOcr, UndoesItsRotationAndWarnsOfUnwarping) {
  const auto page_with = [](const std::string& steps) {
    return parse_page(
        R"({"rec_texts": ["a"], "rec_boxes": [[0, 0, 20, 10]], "doc_preprocessor_res": )" + steps + "}",
        {.size = cv::Size(90, 60)});
  };
  // Rotating anticlockwise brings the top right corner to the top left.
  EXPECT_THAT(page_with(R"({"angle": 90})").elements.at(0).box, IsBox({80, 0, 90, 20}));
  EXPECT_THAT(page_with(R"({"angle": 180})").elements.at(0).box, IsBox({70, 50, 90, 60}));
  EXPECT_THAT(page_with(R"({"angle": 270})").elements.at(0).box, IsBox({0, 40, 10, 60}));
  EXPECT_THAT(page_with(R"({"angle": -1, "model_settings": {"use_doc_unwarping": true}})").warning,
              ::testing::HasSubstr("unwarped"));
}

}  // namespace
}  // namespace polyrope::testing
