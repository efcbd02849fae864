#include "tools/demo/photo.h"

#include <fmt/ranges.h>

#include <iterator>
#include <sstream>

#include "tools/common/layer.h"
#include "tools/common/terminal.h"
#include "tools/common/timing.h"
#include "tools/demo/map.h"
#include "tools/demo/plain.h"
#include "tools/demo/positions.h"

namespace demo {
namespace {

/// Enough tokens for a fine map, and few enough for the plain computation.
constexpr pr::PixelLimits kPixels{.min = 600'000, .max = 800'000};
constexpr std::size_t kMaxWords = 2000;

std::vector<std::string> words_of(const std::string& prompt) {
  std::istringstream in(prompt);
  std::vector<std::string> words{std::istream_iterator<std::string>(in), {}};
  if (words.empty() || words.size() > kMaxWords) {
    throw std::invalid_argument(
        fmt::format("the prompt has {} words, but needs 1 to {}", words.size(), kMaxWords));
  }
  return words;
}

}  // namespace

void show_photo(const std::string& file, const PhotoSettings& settings, const std::string& out) {
  if (!std::ranges::all_of(settings.at, [](double share) { return 0 <= share && share <= 1; })) {
    throw std::invalid_argument(fmt::format("--at is {}, but both must be from 0 to 1", settings.at));
  }
  auto convention = pr::Convention::load("qwen3-vl");
  convention.pictures.image_pixels = kPixels;
  const std::vector<std::string> words = words_of(settings.prompt);
  const cv::Mat original = pr::read_image(file);
  const pr::Patches photo = pr::to_patches(original, convention);
  fmt::print("An image of {}x{} pixels, resized to {}x{}, makes {} rows of {} tokens. Each word makes one.\n",
             original.cols, original.rows, photo.size.width, photo.size.height, photo.grid.rows,
             photo.grid.columns);

  pr::Sequence sequence(convention);
  const pr::Span image = sequence.add(pr::image(photo.grid));
  print_positions(sequence, image, sequence.add(pr::text(std::ssize(words))));

  pr::Context cpu;
  const Layer layer = seeded_layer(cpu, photo, words, convention.rotary.head_dim);
  const pr::Angles angles = sequence.angles();
  pr::TokenMatrix<double> plain;
  const double plain_ms =
      1e3 * pr::cli::seconds_of([&] { plain = plain_attention(layer, sequence, image.size()); });

  Matrix fused(plain.rows(), plain.cols());
  const pr::AttendOptions options{.mask = pr::Mask::causal().with_bidirectional({image})};
  const auto attend = [&] { pr::attend(cpu, layer.qkv(), angles, {fused, kHeads}, options); };
  attend();  // the first call also sets up kernels and scratch
  const double ms = 1e3 * pr::cli::seconds_of(attend);
  fmt::print("\nAttention, {} heads of {}, rotation included\n", kHeads, convention.rotary.head_dim);
  fmt::print("  polyrope {:8.1f} ms   f32, {} threads, {}\n", ms, cpu.threads(), cpu.implementation());
  fmt::print("  plain    {:8.1f} ms   double, 1 thread, whole score matrix\n", plain_ms);
  fmt::print("  relative error {:.1e}\n", (fused.cast<double>() - plain).norm() / plain.norm());

  const auto cell = [](double share, pr::Index cells) { return std::min<int>(share * cells, cells - 1); };
  const cv::Point query(cell(settings.at[0], photo.grid.columns), cell(settings.at[1], photo.grid.rows));
  write_overlay(out, pr::resample(original, photo.size),
                attention_map(cpu, layer, angles, photo.grid, query.y * photo.grid.columns + query.x), query);
  fmt::print("\nWrote {}: where the token in row {}, column {} attends.\n", pr::cli::printable(out), query.y,
             query.x);
  fmt::print("The projections are seeded, not trained: the map shows nearness and likeness, not meaning.\n");
}

}  // namespace demo
