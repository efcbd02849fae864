// Times one stage of the path around attention, and prints its best warm time in milliseconds. stages.py runs
// it beside the Python libraries.

#include <fmt/core.h>

#include <CLI/App.hpp>

#include "base/mapped_file.h"
#include "polyrope/patches.h"
#include "polyrope/sequence.h"
#include "polyrope/tiles.h"
#include "polyrope/video.h"
#include "polyrope/vlm/session.h"
#include "tools/common/program.h"
#include "tools/common/timing.h"

namespace polyrope::cli {
namespace {

/// About `tokens` tokens: a third each of text, images and video.
Sequence mixed_prompt(const Convention& convention, Index tokens) {
  Sequence prompt(convention);
  while (prompt.tokens() < tokens) {
    prompt.add(text(1700));
    prompt.add(image({.rows = 34, .columns = 50}));
    prompt.add(video({.rows = 10, .columns = 16, .steps = 10}, 1));
  }
  return prompt;
}

class Stages {
 public:
  explicit Stages(CLI::App& program) {
    add_choice(program, "stage", stage_,
               std::map<std::string, Stage>{{"coordinates", &Stages::coordinates},
                                            {"angles", &Stages::angles},
                                            {"angles-again", &Stages::angles_again},
                                            {"read", &Stages::read},
                                            {"patches", &Stages::patches},
                                            {"tiles", &Stages::tiles},
                                            {"video", &Stages::video_file},
                                            {"load-tokenizer", &Stages::load_tokenizer},
                                            {"tokenize", &Stages::tokenize},
                                            {"load-model", &Stages::load_model},
                                            {"prompt", &Stages::prompt},
                                            {"decode", &Stages::decode}},
               "What to time")
        ->required();
    program.add_option("--model", model_, "A convention or a checkpoint, as the stage needs");
    program.add_option("--file", file_, "An image, a video or a text");
    program.add_option("--count", count_, "Tokens, or frames");
    add_choice(program, "--precision", loading_.precision, polyrope::cli::kPrecisions, "The weights' type");
    program.add_option("--seconds", seconds_, "How long to repeat it");
    program.callback([this] { fmt::print("{}\n", 1e3 * (this->*stage_)()); });
  }

 private:
  using Stage = double (Stages::*)() const;

  double best_of(const std::function<void()>& call) const { return best_seconds_of(call, seconds_); }

  double coordinates() const {
    const Convention convention = Convention::load(model_);
    return best_of([&] { mixed_prompt(convention, count_); });
  }

  double angles() const {
    const Sequence prompt = mixed_prompt(Convention::load(model_), count_);
    return best_of([&] { prompt.angles(); });
  }

  double angles_again() const {
    const Sequence prompt = mixed_prompt(Convention::load(model_), count_);
    Angles reused;
    return best_of([&] { prompt.angles({0, prompt.tokens()}, reused); });
  }

  double read() const {
    const Convention convention = Convention::load(model_);
    return best_of([&] { to_patches(read_image(file_), convention); });
  }

  double patches() const {
    const Convention convention = Convention::load(model_);
    std::vector<cv::Mat> frames(count_);
    for (cv::Mat& frame : frames) frame = read_image(file_);
    return best_of([&] { count_ == 1 ? to_patches(frames[0], convention) : to_patches(frames, convention); });
  }

  /// Here and for a video file, patches are cut a tile or a step at a time, as a vision encoder takes them.
  double tiles() const {
    const PictureSettings settings = Convention::load(model_).pictures;
    const cv::Mat image = read_image(file_);
    return best_of([&] {
      const Tiles tiles = cut_tiles(image, settings);
      cut_patches({&tiles.overview, 1}, settings);
      for (const std::vector<cv::Mat>& row : tiles.rows) {
        for (const cv::Mat& tile : row) cut_patches({&tile, 1}, settings);
      }
    });
  }

  double video_file() const {
    const PictureSettings settings = Convention::load(model_).pictures;
    return best_of([&] {
      VideoClip(file_, settings, {.max_frames = count_, .max_pixels = settings.video_pixels.max})
          .for_each_step([&](std::span<const cv::Mat> step) { cut_patches(step, settings); });
    });
  }

  double load_tokenizer() const {
    return best_of([&] { Tokenizer::load(model_ + "/tokenizer.json"); });
  }

  double tokenize() const {
    const Tokenizer tokenizer = Tokenizer::load(model_ + "/tokenizer.json");
    const MappedFile text(file_);
    return best_of(
        [&] { tokenizer.encode({reinterpret_cast<const char*>(text.bytes().data()), text.bytes().size()}); });
  }

  double load_model() const {
    return best_of([&] { vlm::Model::load(model_, loading_); });
  }

  vlm::Prompt some_text(const vlm::Model& model) const {
    std::vector<TokenId> ids(count_);
    for (Index at = 0; at < count_; ++at) ids[at] = static_cast<TokenId>(at * 7 % model.tokenizer().size());
    vlm::Prompt prompt(model.convention());
    prompt.add_tokens(ids);
    return prompt;
  }

  /// In a new session each time, so the cache and the scratch memory are new too.
  double prompt() const {
    const vlm::Model model = vlm::Model::load(model_, loading_);
    const vlm::Prompt text = some_text(model);
    return best_of([&] { vlm::Session(model).read(text); });
  }

  /// For each greedy token after the prompt.
  double decode() const {
    constexpr int kTokens = 32;
    const vlm::Model model = vlm::Model::load(model_, loading_);
    const vlm::Prompt text = some_text(model);
    vlm::Session session(model);
    session.read(text);
    vlm::Sampler greedy({});
    const auto generate = [&] {
      for (int token = 0; token < kTokens; ++token) session.append(greedy.choose(session.logits(), {}));
    };
    double best = seconds_of(generate);
    for (double spent = best; spent < seconds_;) {
      session.read(text);
      const double seconds = seconds_of(generate);
      best = std::min(best, seconds);
      spent += seconds;
    }
    return best / kTokens;
  }

  Stage stage_ = nullptr;
  std::string model_;
  std::string file_;
  Index count_ = 1;
  vlm::ModelOptions loading_;
  double seconds_ = 1;
};

}  // namespace
}  // namespace polyrope::cli

int main(int argc, char** argv) {  // NOLINT(bugprone-exception-escape): only the flags' own set-up can throw
  CLI::App program("Time one stage of the path around attention.", "time_stage");
  polyrope::cli::Stages stages(program);
  return polyrope::cli::run(program, argc, argv);
}
