// PaddleOCR's results: version 2's nested lists and version 3's objects. Each gives lines of text.

#include "layout/readers.h"

namespace polyrope::layout {
namespace {

Box box_around(const Field& polygon) {
  polygon.expect(polygon.size() >= 3, "a list of three points or more");
  Box box = kNowhere;
  for (std::size_t i = 0; i < polygon.size(); ++i) {
    const Field point = polygon.item(i);
    point.expect(point.size() == 2, "a point: [x, y]");
    const double x = coordinate_in(point.item(0)), y = coordinate_in(point.item(1));
    box = hull(box, {x, y, x, y});
  }
  return box;
}

/// Version 3's result for a page, without what .json, PP-StructureV3 and the server wrap it in.
Field unwrapped(Field result) {
  for (const char* key : {"ocrResults", "prunedResult", "res", "overall_ocr_res"}) {
    if (result.is_object()) result = result[key] | result;
  }
  return result;
}

/// [polygon, [text, score]], or an object of the kind that system_results.txt and Label.txt hold.
bool is_paddle_line(const Field& field) {
  if (field.is_object()) return field["transcription"] && field["points"];
  if (!field.is_list() || field.size() != 2 || !field.item(1).is_list()) return false;
  return field.item(1).size() > 0 && field.item(1).item(0).is_string();
}

class PaddleReader {
 public:
  explicit PaddleReader(const Screenshot& screenshot) : screenshot_(screenshot) {}

  std::vector<Draft> read(const Field& document) {
    add_pages(document);
    // No size is given, and a blank page has no boxes to tell it.
    cv::Size2d largest;
    for (const Draft& page : pages_) largest = hull(Box::of(largest), Box::of(page.size)).size();
    for (Draft& page : pages_) page.size = page.size.empty() ? largest : page.size;
    return std::move(pages_);
  }

 private:
  /// Version 2 gives null for a page without text.
  void add_pages(const Field& wrapped) {
    const Field result = unwrapped(wrapped);
    const std::size_t count = result && !result.is_object() ? result.size() : 0;
    if (count > 0 && !is_paddle_line(result.item(0))) {
      for (std::size_t i = 0; i < count; ++i) add_pages(result.item(i));
      return;
    }
    require_few_elements(++count_);
    pages_.push_back({.extent = Extent::kUnstated});
    if (result.is_object()) add_version_3(result);
    for (std::size_t i = 0; i < count; ++i) {
      const Field line = result.item(i);
      line.expect(is_paddle_line(line), "[polygon, [text, score]], or have \"points\" and \"transcription\"");
      add(box_around(line.is_object() ? line["points"] : line.item(0)),
          line.is_object() ? line["transcription"] : line.item(1).item(0));
    }
  }

  void add(const Box& box, const Field& text) {
    require_few_elements(++count_);
    pages_.back().add_word(box, text.as<std::string>(), "line");
  }

  /// dt_polys is not read: it also has the lines whose text was rejected.
  void add_version_3(const Field& result) {
    const Field texts = result["rec_texts"], polygons = result["rec_polys"];
    const Field shapes = parallel(polygons | result["rec_boxes"], texts.size());
    for (std::size_t i = 0; i < texts.size(); ++i)
      add(polygons ? box_around(shapes.item(i)) : edges_in(shapes.item(i)), texts.item(i));
    undo_preprocessing(result["doc_preprocessor_res"], pages_.back());
  }

  /// The boxes are on the image as it was after being rotated anticlockwise and flattened.
  void undo_preprocessing(const Field& steps, Draft& page) const {
    if (steps["model_settings"]["use_doc_unwarping"].value_or(false))
      page.warn(
          "the boxes are on an unwarped image and may miss the original's text: run PaddleOCR with "
          "use_doc_unwarping=False");
    const int angle = steps["angle"].value_or(0);
    if (angle == 0 || angle == -1) return;
    steps["angle"].expect(angle == 90 || angle == 180 || angle == 270, "-1, 0, 90, 180 or 270");
    if (!screenshot_.size) {
      page.warn(
          fmt::format("the boxes are on the image rotated by {} degrees: give its size to undo that", angle));
      return;
    }
    const int orientation = angle == 90 ? 6 : angle == 180 ? 3 : 8;
    page.to_page = Transform::upright(orientation, oriented(screenshot_.file_size(), orientation));
  }

  const Screenshot& screenshot_;
  std::vector<Draft> pages_;
  std::size_t count_ = 0;  // of pages and lines
};

}  // namespace

bool is_paddle(const Field& document) {
  const Field result = unwrapped(document);
  if (is_paddle_line(result) || (result.is_object() && result["rec_texts"])) return true;
  if (!result.is_list()) return false;
  // The first entry that is not a blank page decides.
  for (std::size_t i = 0; i < result.size(); ++i) {
    const Field entry = result.item(i);
    if (entry && !(entry.is_list() && entry.size() == 0)) return is_paddle(entry);
  }
  return false;
}

std::vector<Draft> read_paddle(const Field& document, const Screenshot& screenshot) {
  return PaddleReader(screenshot).read(document);
}

}  // namespace polyrope::layout
