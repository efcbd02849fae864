#include "tools/vlm/flags.h"

#include <fmt/format.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "base/letter_case.h"
#include "base/require.h"

namespace polyrope::cli {
namespace {

/// A value is JSON if it parses, and else a string. Python's False is false too: as a string it would be
/// true.
std::string as_json_object(const std::vector<std::string>& assignments) {
  std::vector<std::string> entries;
  for (const std::string& assignment : assignments) {
    const std::size_t equals = assignment.find('=');
    require(equals != std::string::npos && equals > 0,
            "--template-var {}: expected NAME=VALUE, such as enable_thinking=false", assignment);
    const std::string value = assignment.substr(equals + 1), word = lower_case(value);
    const std::string json = value == "None"                     ? "null"
                             : word == "true" || word == "false" ? word
                             : nlohmann::json::accept(value)     ? value
                                                                 : to_text(value);
    entries.push_back(to_text(assignment.substr(0, equals)) + ":" + json);
  }
  return fmt::format("{{{}}}", fmt::join(entries, ","));
}

}  // namespace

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
                 "The elements of the --image before it, to map the answer to, and for --offer and --keep");
  program
      .add_option("--offer", offer,
                  "Put a layout's text and numbers in the prompt; marks also draws the numbers")
      ->check(CLI::IsMember({"list", "marks"}));
  program.add_flag("--select", answer.merge_patches,
                   "Merge patches that look alike in the vision encoder: faster on screens and documents");
  program.add_option("--keep", keep,
                     "Keep only this share of the visual tokens, such as 0.5. It loses right answers");
  program.add_option("--prompt", prompt, "The question");
  program.add_flag("--chat", interactive, "Read further questions from standard input, one a line");
  program.add_option("--system", chat.system, "Replace the checkpoint's system turn");
  program.add_option("--messages", messages, "The conversation so far: a JSON list in OpenAI's form");
  program.add_option("--chat-template", chat_template, "A Jinja file in place of the checkpoint's template");
  program
      .add_option("--template-var", template_variables,
                  "A template variable, such as enable_thinking=false; may be repeated")
      ->allow_extra_args(false);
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
  require(prompt || messages || interactive,
          "give a question with --prompt or --messages, or start a conversation with --chat");
  require(prompt || interactive || attachments.empty(),
          "an attachment needs a --prompt to go with, or a place among the parts of --messages");
  if (chat_template) chat.chat_template = vlm::TemplateSource::read(*chat_template);
  answer.template_variables = as_json_object(template_variables);
  video.max_pixels = answer.max_pixels;
  if (keep) answer.select.emplace(SelectOptions{.keep = keep}).validate();
  if (offer) {
    require(interactive || std::ranges::contains(attachments, Attachment::kLayout, &Attachment::kind),
            "--offer needs a --layout to take the elements from");
    answer.offer = *offer == "list" ? vlm::Offer::kList : vlm::Offer::kMarks;
  }
  // With one image there is no doubt, so its layout may come first.
  if (attachments.size() == 2 && attachments[0].kind == Attachment::kLayout) {
    std::swap(attachments[0], attachments[1]);
  }
  chat.attention_type = load.session.attention_type;
  chat.cache_type = load.session.cache_type;
}

}  // namespace polyrope::cli
