#include "tools/vlm/flags.h"

#include <algorithm>

#include "base/require.h"

namespace polyrope::cli {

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
  program.add_option("--draw", drawing, "Write the last image here, with the answer's boxes and points");
  add_chat_flags_to(program);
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
