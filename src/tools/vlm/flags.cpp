#include "tools/vlm/flags.h"

#include "base/require.h"

namespace polyrope::cli {

void SamplingFlags::add_to(CLI::App& command) {
  command.add_option("--temperature", temperature,
                     "0 is greedy. Default: the checkpoint's, or 0 with --json");
  command.add_option("--top-k", top_k, "Sample among this many tokens; 0 for all");
  command.add_option("--top-p", top_p, "Sample among the likeliest tokens that have this probability");
  command.add_option("--repetition-penalty", repetition_penalty, "Above 1 discourages repeats");
  command.add_option("--seed", seed, "The same seed gives the same answer. Default: 0");
}

vlm::Sampling SamplingFlags::over(vlm::Sampling usual) const {
  if (usual.temperature == 0 && (top_k || top_p || seed)) usual.temperature = 1;
  return {.temperature = temperature.value_or(usual.temperature),
          .top_k = top_k.value_or(usual.top_k),
          .top_p = top_p.value_or(usual.top_p),
          .repetition_penalty = repetition_penalty.value_or(usual.repetition_penalty),
          .seed = seed.value_or(0)};
}

void AskFlags::add_to(CLI::App& program) {
  const auto add_attachment = [&](const std::string& name, Attachment::Kind kind, const std::string& help) {
    const auto note = [this, kind](const std::string& file) { attachments.push_back({kind, file}); };
    program.add_option_function<std::string>(name, note, help)->trigger_on_parse();
  };

  load.add_to(program);
  add_attachment("--image", Attachment::kImage, "An image; may be repeated");
  add_attachment("--video", Attachment::kVideo, "A video file or a folder of frames; may be repeated");
  add_attachment("--layout", Attachment::kLayout,
                 "The elements of the --image before it, to guide --select and --keep");
  program.add_flag("--select", selects,
                   "Drop the tokens of flat background and of video that has not changed");
  program.add_option("--keep", keep, "Select this share of each image's and video's tokens: 0.5");
  program.add_option("--prompt", prompt, "The question");
  program.add_flag("--chat", interactive, "Read further questions from standard input, one a line");
  program.add_option("--system", chat.system, "Replace the checkpoint's system turn");
  program.add_flag("--raw", chat.raw, "Use no chat template");
  program.add_option("--max-tokens", answer.max_tokens, "The longest answer")->capture_default_str();
  program.add_option("--max-pixels", answer.max_pixels,
                     "The largest area of an image or frame, once resized");
  program.add_option("--fps", video.fps,
                     "The frames to take for each second of video. Default: 2; SmolVLM2: 1");
  program.add_option("--max-frames", video.max_frames,
                     "The most frames of a video. Default: 768; SmolVLM2: 64");
  program.add_option("--video-tokens", video.total_tokens,
                     "The most tokens of a video; its frames shrink to fit. Default: 115200");
  program.add_option("--folder-fps", video.folder_fps, "The rate of a folder's frames. Default: --fps");
  program.add_option("--draw", drawing, "Write the last image here, with the answer's boxes and points");
  sampling.add_to(program);
  program.add_option("--convention", convention,
                     "Another convention for the language model: a JSON file or a preset");
  convention_changes.add_to(program);
}

void AskFlags::finish() {
  require(prompt || interactive, "give a question with --prompt, or start a conversation with --chat");
  video.max_pixels = answer.max_pixels;
  if (selects || keep) answer.select.emplace(SelectOptions{.keep = keep}).validate();
  // With one image there is no doubt, so its layout may come first.
  if (attachments.size() == 2 && attachments[0].kind == Attachment::kLayout) {
    std::swap(attachments[0], attachments[1]);
  }
  chat.attention_type = load.session.attention_type;
  chat.cache_type = load.session.cache_type;
}

}  // namespace polyrope::cli
