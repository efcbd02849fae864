// GUI grounding: a model points at what to click, and the screen's layout says which element is there.
//
//     screenshot_to_click Qwen/Qwen3-VL-2B-Instruct screen.png screen.json "Save the order"
//
// The layout is an Android dump, a Chrome DOMSnapshot or a list of boxes. The model must have been trained to
// give coordinates, as the Qwen-VL models are.

#include <polyrope/image.h>
#include <polyrope/layout.h>
#include <polyrope/vlm/model.h>

#include <iostream>
#include <opencv2/core.hpp>

namespace pr = polyrope;
namespace vlm = polyrope::vlm;

int main(int argc, char** argv) try {
  if (argc != 5) throw std::invalid_argument("usage: screenshot_to_click MODEL SCREENSHOT LAYOUT TASK");
  const cv::Mat screenshot = pr::read_image(argv[2]);
  const pr::Layout screen = pr::read_layout(argv[3], {.size = screenshot.size()});
  const auto model = vlm::Model::load(argv[1]);

  const std::string question = std::string("Task: ") + argv[4] +
                               "\nPoint at the element to click. Answer in JSON: {\"point_2d\": [x, y]}";
  const vlm::Answer answer =
      model.generate({vlm::Screenshot{screenshot, screen}, question}, {.max_tokens = 64});
  if (answer.marks.empty()) throw std::runtime_error("the answer names no point: " + answer.text);

  // Marks are in the screenshot's pixels, whichever units the model answers in.
  const cv::Point2d point = answer.marks.front().box.centre();
  std::cout << "the model points at " << point << " in the screenshot\n";

  // The point may be on a button's label or icon. Answer::element is then the button around it.
  if (!answer.element) throw std::runtime_error("nothing there takes a click");

  // The layout file's coordinates differ from the screenshot's by the scroll offset and the pixel ratio.
  std::cout << "click the " << answer.element->role << " at " << screen.from_file.inverse()(point)
            << " in the layout's coordinates\n";
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
