#include <fmt/format.h>

#include "polyrope/image.h"
#include "polyrope/layout.h"
#include "tools/common/design.h"
#include "tools/plot/attended.h"
#include "tools/plot/figures.h"
#include "tools/plot/heat_maps.h"

namespace polyrope::cli {
namespace {

constexpr Index kMaxPlottedFrames = 128;

struct AttentionFigure {
  AttentionRequest request;
  std::optional<std::string> image;
  std::optional<std::string> layout_file;
  bool logarithmic = false;

  void add_to(CLI::App& command) {
    request.model.add_to(command);
    auto* image_flag = command.add_option("--image", image, "An image or a screenshot");
    command.add_option("--layout", layout_file, "Its elements: the most attended are marked")
        ->needs(image_flag);
    auto* video = command.add_option("--video", request.video, "A video file or a folder of frames")
                      ->excludes(image_flag);
    command
        .add_option("--fps", request.sampling.fps, "The frames to take for each second. Default: the model's")
        ->needs(video);
    command.add_option("--max-frames", request.sampling.max_frames, "The most frames")
        ->needs(video)
        ->default_str(std::to_string(request.sampling.max_frames.value_or(0)));
    auto* pixels = command.add_option("--max-pixels", request.max_pixels,
                                      "The largest area of an image or frame, once resized");

    auto* prompt = command.add_option("--prompt", request.prompt,
                                      "Run --model, a checkpoint's folder or id, on this question");
    command.add_option("--convention", request.convention, kConventionHelp)->needs(prompt);
    command.add_option("--max-tokens", request.max_tokens, "The longest answer")
        ->needs(prompt)
        ->capture_default_str();
    add_choice(command, "--precision", request.loading.precision, kPrecisions,
               "The checkpoint's weights. Default: its own")
        ->needs(prompt);
    auto* tensors =
        command.add_option("--tensors", request.tensors, "Safetensors with unrotated q and k, and positions")
            ->excludes(prompt);
    add_list(command, "--first", request.first_slots,
             "The slot at which the image begins, or each step of the video")
        ->needs(tensors);
    add_choice(command, "--mask", request.causal,
               std::map<std::string, bool>{{"causal", true}, {"none", false}},
               "Default: causal, but none for a vision encoder")
        ->needs(tensors);
    command.add_option("--grid", request.grid, "ROWSxCOLUMNS of tokens, in place of the model's sizing")
        ->needs(image_flag)
        ->excludes(prompt)
        ->excludes(pixels);

    auto* slot = command.add_option("--token", request.slot, "The query by its slot; -1 is the last");
    auto* at = add_list(command, "--at", request.at,
                        "The query by its place: X,Y from 0 to 1, then perhaps PANEL from 0")
                   ->excludes(slot);
    command.add_option("--word", request.word, "The query by its text in the answer or the question")
        ->needs(prompt)
        ->excludes(slot)
        ->excludes(at);
    add_list(command, "--heads", request.heads, "Average over these query heads. Default: all");
    command.add_flag("--log", logarithmic,
                     "A logarithmic scale of colours, for when a few tokens take nearly all");
    add_threads_option(command, request.loading.cpu);
  }

  Json draw(Canvas& canvas) {
    require(image || request.video, "give an --image or a --video to draw the attention on");
    require(request.tensors || request.model.tower == Tower::kLanguage,
            "--tower vision needs the vision encoder's --tensors");
    require(request.at.empty() || request.at.size() == 2 || request.at.size() == 3,
            "--at must be X,Y or X,Y,PANEL");
    require_within("--max-frames", request.sampling.max_frames.value_or(1), 1, kMaxPlottedFrames);
    require_positive("--max-pixels", request.max_pixels.value_or(1));
    request.sampling.max_pixels = request.max_pixels;
    if (image) request.image = read_image(*image);
    std::optional<Layout> layout;
    if (layout_file) layout = read_layout(*layout_file, {.size = request.image.size(), .picture = *image});

    const Attended attended = (request.prompt    ? attend_checkpoint
                               : request.tensors ? attend_tensors
                                                 : attend_seeded)(request);
    require(attended.weights.allFinite(), "the scores overflow, so the weights are not finite");
    const std::string title =
        fmt::format("Attention of token {}{} over {}", attended.slot,
                    attended.token.empty() ? "" : fmt::format(", {},", to_text(attended.token)),
                    last_name(image ? *image : *request.video));
    canvas.heading(with_changes(title, attended.changes), attended.caption, !attended.changes.empty());
    Json numbers = draw_heat_maps(canvas, attended, layout, logarithmic);
    if (layout) warn(layout->warning);
    return numbers;
  }
};

}  // namespace

void add_attention(CLI::App& program) {
  add_command<FigureCommand<AttentionFigure>>(program, "attention",
                                              "One token's attention over an image, a screenshot or a video");
}

}  // namespace polyrope::cli
