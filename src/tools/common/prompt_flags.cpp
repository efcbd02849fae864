#include "tools/common/prompt_flags.h"

#include "base/letter_case.h"

namespace polyrope::cli {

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

void PromptFlags::add_prompt_flags_to(CLI::App& program) {
  program.add_option("--system", chat.system, "Replace the checkpoint's system turn");
  program.add_option("--chat-template", chat_template, "A Jinja file in place of the checkpoint's template");
  add_repeated(program, "--template-var", template_variables,
               "A template variable, such as enable_thinking=false");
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
  program.add_flag("--select", answer.merge_patches,
                   "Merge patches that look alike in the vision encoder: faster on screens and documents");
  program.add_option("--keep", keep,
                     "Keep only this share of the visual tokens, such as 0.5. It loses right answers");
}

void PromptFlags::finish(const vlm::SessionOptions& types) {
  if (chat_template) chat.chat_template = vlm::TemplateSource::read(*chat_template);
  answer.template_variables = as_json_object(template_variables);
  video.max_pixels = answer.max_pixels;
  if (keep) answer.select.emplace(SelectOptions{.keep = keep}).validate();
  chat.attention_type = types.attention_type;
  chat.cache_type = types.cache_type;
  chat.state_budget = types.state_budget;
}

}  // namespace polyrope::cli
