#include "tools/vlm/flags.h"

#include <algorithm>

#include "base/require.h"

namespace polyrope::cli {

void SamplingFlags::add_to(CLI::App& command) {
  command.add_option("--temperature", temperature,
                     "0 is greedy. Default: the checkpoint's, or 0 with --json");
  command.add_option("--top-k", top_k, "Sample among this many tokens; 0 for all");
  command.add_option("--top-p", top_p, "Sample among the likeliest tokens that have this probability");
  command.add_option("--min-p", min_p, "Sample among tokens with at least this share of the top probability");
  command.add_option("--repetition-penalty", repetition_penalty, "Above 1 discourages repeats");
  command.add_option("--presence-penalty", presence_penalty,
                     "Lowers the logits of the answer's tokens; -2 to 2");
  command.add_option("--frequency-penalty", frequency_penalty, "The same, once for each occurrence");
  command.add_option("--seed", seed, "The same seed gives the same answer. Default: 0");
}

vlm::Sampling SamplingFlags::over(vlm::Sampling usual) const {
  if (usual.temperature == 0 && (top_k || top_p || min_p || seed)) usual.temperature = 1;
  return {.temperature = temperature.value_or(usual.temperature),
          .top_k = top_k.value_or(usual.top_k),
          .top_p = top_p.value_or(usual.top_p),
          .repetition_penalty = repetition_penalty.value_or(usual.repetition_penalty),
          .seed = seed.value_or(0),
          .presence_penalty = presence_penalty.value_or(usual.presence_penalty),
          .frequency_penalty = frequency_penalty.value_or(usual.frequency_penalty),
          .min_p = min_p.value_or(usual.min_p)};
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
  program.add_option("--prompt", prompt, "The question");
  program.add_flag("--chat", interactive, "Read further questions from standard input, one a line");
  program.add_option("--messages", messages, "The conversation so far: a JSON list in OpenAI's form");
  add_prompt_flags_to(program);
  program.add_option("--draw", drawing, "Write the last image here, with the answer's boxes and points");
  sampling.add_to(program);
  program.add_option("--convention", convention, kConventionHelp);
  convention_changes.add_to(program);
}

void AskFlags::finish() {
  require(prompt || messages || interactive,
          "give a question with --prompt or --messages, or start a conversation with --chat");
  require(prompt || interactive || attachments.empty(),
          "an attachment needs a --prompt to go with, or a place among the parts of --messages");
  PromptFlags::finish(load.session);
  if (offer) {
    require(interactive || std::ranges::contains(attachments, Attachment::kLayout, &Attachment::kind),
            "--offer needs a --layout to take the elements from");
    answer.offer = *offer == "list" ? vlm::Offer::kList : vlm::Offer::kMarks;
  }
  // With one image there is no doubt, so its layout may come first.
  if (attachments.size() == 2 && attachments[0].kind == Attachment::kLayout) {
    std::swap(attachments[0], attachments[1]);
  }
}

}  // namespace polyrope::cli
