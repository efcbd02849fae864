#include "polyrope/vlm/marks.h"

#include <algorithm>
#include <nlohmann/json.hpp>
#include <opencv2/imgproc.hpp>

#include "polyrope/transform.h"

namespace polyrope::vlm {
namespace {

/// A label and its numbers, in the model's own units.
struct Mention {
  std::string label;
  nlohmann::json numbers;
};

nlohmann::json parse_or_discard(std::string_view text) {
  return nlohmann::json::parse(text, nullptr, /*allow_exceptions=*/false);
}

/// Reads "(1,2),(3,4)", "[1, 2, 3, 4]" or "(1, 2)" as one list.
nlohmann::json flat_list(std::string_view text) {
  std::string numbers(text);
  const auto brackets =
      std::erase_if(numbers, [](char c) { return c == '(' || c == ')' || c == '[' || c == ']'; });
  return brackets == 0 ? nlohmann::json() : parse_or_discard("[" + numbers + "]");
}

/// Takes the innermost objects one by one, so that prose around them and an answer cut short do no harm.
void mentions_in_objects(std::string_view answer, std::vector<Mention>& mentions) {
  for (auto open = answer.find('{'); open != std::string_view::npos;) {
    const auto next = answer.find_first_of("{}", open + 1);
    if (next == std::string_view::npos) return;
    const nlohmann::json object = parse_or_discard(answer.substr(open, next + 1 - open));
    const bool labelled = object.contains("label") && object["label"].is_string();
    for (const char* key : {"bbox_2d", "point_2d", "coordinate"}) {
      if (object.contains(key))
        mentions.push_back({labelled ? object["label"].get<std::string>() : "", object[key]});
    }
    open = answer.find('{', next);
  }
}

/// Reads "<|object_ref_start|>cat<|object_ref_end|><|box_start|>(1,2),(3,4)<|box_end|>".
void mentions_in_markup(std::string_view answer, std::vector<Mention>& mentions) {
  std::string label;
  for (auto at = answer.find("<|"); at != std::string_view::npos; at = answer.find("<|", at + 1)) {
    const std::string_view piece = answer.substr(at, answer.find("<|", at + 1) - at);
    const std::string_view content = piece.substr(piece.find('>') + 1);
    if (piece.starts_with("<|object_ref_start|>")) label = content;
    if (piece.starts_with("<|box_start|>")) mentions.push_back({label, flat_list(content)});
  }
}

}  // namespace

std::vector<Mark> find_marks(std::string_view answer, MarkUnits units, cv::Size original, cv::Size resized) {
  if (units == MarkUnits::kNone) return {};
  std::vector<Mention> mentions{{"", flat_list(answer)}};
  mentions_in_objects(answer, mentions);
  mentions_in_markup(answer, mentions);

  const cv::Size2d extent = units == MarkUnits::kThousandths ? cv::Size(1000, 1000) : resized;
  const Transform to_original = Transform::resize(extent, original);
  std::vector<Mark> marks;
  for (const Mention& mention : mentions) {
    const nlohmann::json& numbers = mention.numbers;
    if (!numbers.is_array() || (numbers.size() != 2 && numbers.size() != 4) ||
        !std::all_of(numbers.begin(), numbers.end(), [](const nlohmann::json& n) { return n.is_number(); })) {
      continue;
    }
    const auto x = [&](std::size_t at) { return std::clamp(numbers[at].get<double>(), 0.0, extent.width); };
    const auto y = [&](std::size_t at) { return std::clamp(numbers[at].get<double>(), 0.0, extent.height); };
    const std::size_t last = numbers.size() - 2;
    marks.push_back({mention.label, to_original(Box{x(0), y(1), x(last), y(last + 1)})});
  }
  return marks;
}

cv::Mat draw_marks(const cv::Mat& picture, const std::vector<Mark>& marks) {
  const cv::Scalar magenta(255, 0, 255);
  const int stroke = std::max(2, std::max(picture.cols, picture.rows) / 400);
  cv::Mat drawn = picture.clone();
  int number = 0;
  for (const Mark& mark : marks) {
    const cv::Point2d corner(mark.box.left, mark.box.top);
    if (mark.is_point()) {
      cv::circle(drawn, corner, 2 * stroke, magenta, cv::FILLED, cv::LINE_AA);
    } else {
      cv::rectangle(drawn, cv::Rect2d(corner, mark.box.size()), magenta, stroke);
    }
    // OpenCV's fonts have ASCII only, so labels stay in the text, beside these numbers.
    cv::putText(drawn, std::to_string(++number), corner + cv::Point2d(3, 9) * stroke,
                cv::FONT_HERSHEY_SIMPLEX, 0.3 * stroke, magenta, stroke, cv::LINE_AA);
  }
  return drawn;
}

}  // namespace polyrope::vlm
