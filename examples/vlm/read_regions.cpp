// Reads a page region by region with an OCR model. The crops go through the vision encoder as packed batches.
//
//     read_regions PaddlePaddle/PaddleOCR-VL page.png page.json "OCR:"
//     read_regions zai-org/GLM-OCR page.png page.json "Text Recognition:"
//
// The layout gives the regions: a list of boxes from a layout detector, or hOCR or ALTO.

#include <polyrope/image.h>
#include <polyrope/layout.h>
#include <polyrope/vlm/chat.h>

#include <iostream>
#include <opencv2/core.hpp>

namespace pr = polyrope;
namespace vlm = polyrope::vlm;

int main(int argc, char** argv) try {
  if (argc != 5) throw std::invalid_argument("usage: read_regions MODEL PAGE LAYOUT TASK");
  const cv::Mat page = pr::read_image(argv[2]);
  const pr::Layout layout = pr::read_layout(argv[3], {.size = page.size()});

  // A region is an innermost element, except that words are read with their line.
  std::vector<bool> is_region;
  for (const pr::LayoutElement& element : layout.elements) {
    is_region.push_back(element.role != "word" || !element.parent);
    if (element.parent && is_region.back()) is_region[*element.parent] = false;
  }
  std::vector<cv::Rect> regions;
  std::vector<std::vector<vlm::Part>> questions;
  for (std::size_t i = 0; i < is_region.size(); ++i) {
    const pr::Box& box = layout.elements[i].box;
    const cv::Rect pixels(cv::Point(cvFloor(box.left), cvFloor(box.top)),
                          cv::Point(cvCeil(box.right), cvCeil(box.bottom)));
    const bool is_ruled_line =
        std::max(pixels.width, pixels.height) > 150 * std::min(pixels.width, pixels.height);
    if (!is_region[i] || is_ruled_line) continue;
    regions.push_back(pixels & cv::Rect({}, page.size()));
    questions.push_back({page(regions.back()), argv[4]});
  }

  vlm::Chat chat(vlm::Model::load(argv[1]));
  const std::vector<vlm::Answer> answers = chat.ask_each(questions, {.max_tokens = 1024});
  for (std::size_t i = 0; i < answers.size(); ++i)
    std::cout << regions[i] << '\n' << answers[i].text << "\n\n";
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
