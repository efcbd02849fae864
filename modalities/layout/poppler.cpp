// The HTML of pdftotext -bbox and -bbox-layout. Its units are points.

#include "layout/html.h"
#include "layout/readers.h"

namespace polyrope::layout {
namespace {

class PopplerReader : public HtmlHandler {
 public:
  std::vector<Draft> pages;

  void open(const HtmlTag& tag) override {
    const auto number = [&](const char* name) {
      return number_in(name, tag[lower_case(name)], [&] { return tag.place(); });
    };
    if (tag.name == "page") {
      require_few_elements(++count_);
      pages.push_back({.size = {number("width"), number("height")}});
    } else if (tag.name == "word") {
      if (pages.empty()) fail("{}: a word comes before any page", tag.place());
      require_few_elements(++count_);
      word_ = Box{number("xMin"), number("yMin"), number("xMax"), number("yMax")};
      text_.clear();
    }
  }

  void text(std::string_view run) override { text_ = run; }

  void close() override {
    if (word_) pages.back().add_word(*std::exchange(word_, std::nullopt), text_);
  }

 private:
  std::optional<Box> word_;
  std::string text_;
  std::size_t count_ = 0;  // of pages and words
};

/// For a page with /Rotate 90 or 270, pdftotext gives the words as they show but the size as it is stored.
bool is_rotated(const Draft& page, const Screenshot& screenshot) {
  const cv::Size2d rotated(page.size.height, page.size.width);
  int balance = 0;
  for (const LayoutElement& word : page.elements)
    balance += Box::of(rotated).contains(word.box.centre()) - Box::of(page.size).contains(word.box.centre());
  if (!screenshot.size) return balance > 0;
  return balance >= 0 && same_shape(rotated, screenshot.file_size()) &&
         !same_shape(page.size, screenshot.file_size());
}

}  // namespace

std::vector<Draft> read_poppler(std::string_view text, const Screenshot& screenshot) {
  PopplerReader reader;
  parse_html(text, reader);
  require(!reader.pages.empty(), "the <doc> has no page");
  for (Draft& page : reader.pages) {
    if (is_rotated(page, screenshot)) std::swap(page.size.width, page.size.height);
  }
  return std::move(reader.pages);
}

}  // namespace polyrope::layout
