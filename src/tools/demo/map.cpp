#include "tools/demo/map.h"

#include <fmt/core.h>
#include <polyrope/attention_weights.h>
#include <polyrope/overlay.h>

#include <opencv2/imgproc.hpp>

#include "tools/demo/caption.h"

namespace demo {

cv::Mat_<float> attention_map(pr::Context& cpu, const Layer& layer, const pr::Angles& angles, pr::Grid grid,
                              pr::Index query) {
  const pr::Qkv in = layer.qkv();
  const Matrix weights = pr::attention_weights(cpu, in.q.tokens({query, query + 1}),
                                               in.k.tokens({0, grid.tokens()}), angles, {.slot = query});
  cv::Mat_<float> map(grid.rows, grid.columns);
  Eigen::RowVectorXf::Map(map[0], grid.tokens()) = weights.colwise().mean();
  return map;
}

void write_overlay(const std::filesystem::path& file, const cv::Mat& photo, const cv::Mat_<float>& map,
                   cv::Point query) {
  cv::Mat_<float> levels;
  cv::normalize(map, levels, 0, 1, cv::NORM_MINMAX);
  cv::Mat drawing = pr::draw_heat(photo, levels);

  const int cell = photo.cols / map.cols;
  cv::rectangle(drawing, cv::Rect(query * cell, cv::Size(cell, cell)), cv::Scalar::all(255), 2);

  double least = 0, most = 0;
  cv::minMaxLoc(map, &least, &most);
  add_caption(
      drawing,
      fmt::format("Attention of the framed token: {:.2g}% (dark) to {:.2g}% (bright). Seeded weights.",
                  100 * least, 100 * most));
  pr::write_image(file, drawing);
}

}  // namespace demo
