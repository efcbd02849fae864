#include "tools/vlm/flags.h"

#include <algorithm>

#include "base/require.h"
#include "tools/vlm/line_reader.h"

namespace polyrope::cli {
namespace {

void require_one_reader_of_standard_input(const AskFlags& flags) {
  std::vector<std::string> readers;
  const auto note = [&](const char* what, const std::optional<std::string>& file, bool takes_dash = false) {
    if (file && (names_standard_input(*file) || (takes_dash && file == "-")))
      readers.push_back(fmt::format("{} {}", what, *file));
  };
  if (flags.prompt == "-") readers.emplace_back("--prompt -");
  note("--prompt-file", flags.prompt_file, true);
  note("--batch", flags.batch, true);
  note("--messages", flags.messages);
  note("--chat-template", flags.chat_template);
  for (const Attachment& attachment : flags.attachments) note("the attachment", attachment.file);
  if (flags.interactive) readers.emplace_back("--chat");
  require(readers.size() < 2, "{} want standard input; only one can have it, so give a file",
          fmt::join(readers, " and "));
}

}  // namespace

bool names_standard_input(const std::filesystem::path& file) {
  return file == "/dev/stdin" || file == "/dev/fd/0" || file == "/proc/self/fd/0";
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
  program.add_option("--prompt", prompt, "The question; - reads it from standard input");
  program.add_option("--prompt-file", prompt_file, "A file or a pipe with the question, or -")
      ->excludes("--prompt");
  program.add_flag("--chat", interactive, "Read further questions from standard input, one a line");
  program.add_option("--messages", messages, "The conversation so far: a JSON list in OpenAI's form");
  program.add_option("--draw", drawing, "Write the last image here, with the answer's boxes and points");
  add_repeated(program, "--stop", answer.stop, "End the answer before this text");
  program.add_option("--save", save, "Write the conversation here after each answer");
  program.add_option("--resume", resume, "Carry on from a file that --save wrote")->excludes("--messages");

  CLI::Option* lines = program.add_option("--batch", batch, "Answer each line of a JSON Lines file, or of -");
  program
      .add_option("--max-running", engine.max_running, "With --batch: the most requests that step together")
      ->check(CLI::Range(1, 128).description(""))
      ->capture_default_str()
      ->needs(lines);
  program
      .add_option("--max-context", engine.max_context,
                  "With --batch: the most tokens of a prompt and its answer")
      ->check(CLI::Range(2, 1 << 24).description(""))
      ->capture_default_str()
      ->needs(lines);
  add_chat_flags_to(program);
}

void AskFlags::finish() {
  require_one_reader_of_standard_input(*this);
  const bool asks = prompt || prompt_file;
  require(
      !batch || !(asks || messages || interactive || !attachments.empty() || drawing || save || resume),
      "--batch takes each question and its media from a line, so it cannot go with --prompt, --prompt-file, "
      "--messages, --chat, --image, --video, --layout, --draw, --save or --resume");
  require(asks || messages || interactive || batch,
          "give a question with --prompt or --messages, or start a conversation with --chat");
  require(asks || interactive || attachments.empty(),
          "an attachment needs a --prompt to go with, or a place among the parts of --messages");
  require(!std::ranges::contains(answer.stop, std::string()), "--stop needs a text that is not empty");
  // In a batch, these would otherwise fail once for each line.
  require(answer.max_tokens > 0, "max_tokens is {}, but must be at least 1", answer.max_tokens);
  const vlm::Sampler checks_ranges(sampling.over({}));
  PromptFlags::finish(load.session);
  engine.chat = chat;
  if (prompt_file || prompt == "-") prompt = read_prompt(prompt_file.value_or("-"));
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
