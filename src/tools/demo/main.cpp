// A photo and a prompt through coordinates, rotation and fused attention, checked against a plain
// computation.

#include <fmt/ranges.h>
#include <polyrope/sequence.h>

#include <CLI/CLI.hpp>
#include <chrono>

#include "tools/common/layer.h"
#include "tools/common/output_file.h"
#include "tools/common/terminal.h"
#include "tools/demo/map.h"
#include "tools/demo/plain.h"

namespace demo {
namespace {

/// Enough tokens for a fine map, and few enough for the plain computation.
constexpr pr::PixelLimits kPixels{.min = 600'000, .max = 800'000};
constexpr std::size_t kMaxWords = 2000;

struct Settings {
  std::string image = POLYROPE_PHOTO;
  std::string prompt = "What is in this image?";
  std::string out = "attention.png";
  std::array<double, 2> at = {0.38, 0.38};  // the cat's eye
};

template <class Work>
double milliseconds(const Work& work) {
  const auto start = std::chrono::steady_clock::now();
  work();
  return std::chrono::duration<double, std::milli>(std::chrono::steady_clock::now() - start).count();
}

std::vector<std::string> words_of(const std::string& prompt) {
  std::istringstream in(prompt);
  std::vector<std::string> words{std::istream_iterator<std::string>(in), {}};
  if (words.empty() || words.size() > kMaxWords) {
    throw std::invalid_argument(
        fmt::format("the prompt has {} words, but needs 1 to {}", words.size(), kMaxWords));
  }
  return words;
}

void print_layout(const pr::Sequence& sequence, pr::Span image, pr::Span words) {
  const auto place = [&](pr::Index slot) {
    const auto row = sequence.coordinates().row(slot);
    return fmt::format("({})", fmt::join(row.begin(), row.end(), ", "));
  };
  fmt::print("\nTokens       slots         coordinates ({})\n",
             fmt::join(sequence.convention().axes(), ", "));
  for (const auto& [name, slots] : {std::pair("image", image), std::pair("words", words)}) {
    fmt::print("  {:<8} {:>4} to {:<4}    {} to {}\n", name, slots.begin, slots.end - 1, place(slots.begin),
               place(slots.end - 1));
  }
  fmt::print("  {} tokens take {} positions.\n", sequence.tokens(), sequence.cursor());
}

void print_split(const pr::Convention& convention) {
  const pr::RotaryTable table = convention.table();
  fmt::print("\nAxis split of {}, from the fastest pair of channels to the slowest\n", convention.name);
  for (pr::Index axis = 0; axis < table.axes(); ++axis) {
    std::string marks;
    for (const double frequency : table.frequencies.row(axis)) marks += frequency != 0 ? '#' : '.';
    fmt::print("  {} {} {} pairs\n", convention.axes()[axis], marks, std::ranges::count(marks, '#'));
  }
}

void run(const Settings& settings) {
  if (!std::ranges::all_of(settings.at, [](double share) { return 0 <= share && share <= 1; })) {
    throw std::invalid_argument(fmt::format("--at is {}, but both must be from 0 to 1", settings.at));
  }
  auto convention = pr::Convention::load("qwen3-vl");
  convention.pictures.image_pixels = kPixels;
  const std::vector<std::string> words = words_of(settings.prompt);
  const cv::Mat original = pr::read_image(settings.image);
  const pr::Patches photo = pr::to_patches(original, convention);
  fmt::print("An image of {}x{} pixels, resized to {}x{}, makes {} rows of {} tokens. Each word makes one.\n",
             original.cols, original.rows, photo.size.width, photo.size.height, photo.grid.rows,
             photo.grid.columns);

  pr::Sequence sequence(convention);
  const pr::Span image = sequence.add(pr::image(photo.grid));
  print_layout(sequence, image, sequence.add(pr::text(std::ssize(words))));
  print_split(convention);

  pr::Context cpu;
  const Layer layer = seeded_layer(cpu, photo, words, convention.rotary.head_dim);
  const pr::Angles angles = sequence.angles();
  pr::TokenMatrix<double> plain;
  const double plain_time = milliseconds([&] { plain = plain_attention(layer, sequence, image.size()); });

  Matrix out(plain.rows(), plain.cols());
  const pr::AttendOptions options{.mask = pr::Mask::causal().with_bidirectional({image})};
  const auto attend = [&] { pr::attend(cpu, layer.qkv(), angles, {out, kHeads}, options); };
  attend();  // the first call also sets up kernels and scratch
  const double time = milliseconds(attend);
  fmt::print("\nAttention, {} heads of {}, rotation included\n", kHeads, convention.rotary.head_dim);
  fmt::print("  polyrope {:8.1f} ms   f32, {} threads, {}\n", time, cpu.threads(), cpu.implementation());
  fmt::print("  plain    {:8.1f} ms   double, 1 thread, whole score matrix\n", plain_time);
  fmt::print("  relative error {:.1e}\n", (out.cast<double>() - plain).norm() / plain.norm());

  const auto cell = [](double share, pr::Index cells) { return std::min<int>(share * cells, cells - 1); };
  const cv::Point query(cell(settings.at[0], photo.grid.columns), cell(settings.at[1], photo.grid.rows));
  write_overlay(settings.out, pr::resample(original, photo.size),
                attention_map(cpu, layer, angles, photo.grid, query.y * photo.grid.columns + query.x), query);
  fmt::print("\nWrote {}: where the token in row {}, column {} attends.\n", pr::cli::printable(settings.out),
             query.y, query.x);
  fmt::print("The projections are seeded, not trained: the map shows nearness and likeness, not meaning.\n");
}

}  // namespace
}  // namespace demo

int main(int argc, char** argv) try {
  demo::Settings settings;
  CLI::App program("Takes a photo and a prompt through multi-axis RoPE and fused attention");
  program.add_option("IMAGE", settings.image, "Default: a cat");
  program.add_option("--prompt", settings.prompt, "The words after the image")->capture_default_str();
  program.add_option("--out", settings.out, "Receives the image with an attention map")
      ->capture_default_str();
  program.add_option("--at", settings.at, "X,Y from 0 to 1: the token whose attention is drawn")
      ->delimiter(',');
  program.set_version_flag("--version", POLYROPE_VERSION);
  try {
    program.parse(argc, argv);
    polyrope::cli::require_other_file(settings.out, settings.image);
    demo::run(settings);
  } catch (const CLI::Success& help) {
    program.exit(help);
  }
  polyrope::cli::flush_output();
} catch (const std::exception& error) {
  std::fprintf(stderr, "polyrope-demo: %s\n", polyrope::cli::printable(error.what()).c_str());
  return 2;
}
