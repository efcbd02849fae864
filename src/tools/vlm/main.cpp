// polyrope-vlm: asks a model about images and video.

#include "base/mapped_file.h"
#include "base/require.h"
#include "polyrope/overlay.h"
#include "tools/common/output_file.h"
#include "tools/vlm/assistant.h"
#include "tools/vlm/batch.h"
#include "tools/vlm/conversation.h"
#include "tools/vlm/save_file.h"

namespace polyrope::cli {
namespace {

void require_drawable(const AskFlags& flags, bool has_image) {
  const std::string& drawing = *flags.drawing;
  require(has_image || flags.interactive, "--draw needs an --image to draw on, or one in --messages");
  for (const Attachment& attachment : flags.attachments) require_other_file(drawing, attachment.file);
  require(can_write_image(drawing), "--draw {}: the name must end in .png, .jpg or the like", drawing);
  require(is_directory(std::filesystem::absolute(drawing).parent_path()),
          "--draw {}: there is no such folder", drawing);
}

void ask(const AskFlags& flags) {
  // Files are checked before a download or the weights can keep the user waiting.
  require_savable(flags);
  if (flags.resume) const MappedFile readable(*flags.resume);
  Question question(flags.video, [&](const std::filesystem::path& file) { keep_from_saving(flags, file); });
  for (const Attachment& attachment : flags.attachments) question.attach(attachment);
  std::vector<vlm::Message> messages;
  const auto keep_from_outputs = [&](const std::filesystem::path& file) {
    keep_from_saving(flags, file);
    if (flags.drawing) require_other_file(*flags.drawing, file);
  };
  if (flags.messages) messages = vlm::read_messages(*flags.messages, flags.video, keep_from_outputs);
  if (flags.drawing)
    require_drawable(flags, !question.last_image().empty() || !last_image_of(messages).empty());
  // With --chat, a conversation that ends in an answer waits for the next question.
  const bool replies =
      flags.messages && !flags.prompt && !(flags.interactive && messages.back().role == "assistant");

  Assistant assistant(flags);
  if (!flags.resume) assistant.restart(std::move(messages));
  if (replies) assistant.reply();
  if (flags.prompt) assistant.answer(question.take(), *flags.prompt);
  if (flags.interactive) converse(assistant, std::move(question));
  if (flags.drawing && !assistant.has_drawn())
    warn("--draw wrote nothing, since no answer was about an image");
}

}  // namespace
}  // namespace polyrope::cli

int main(int argc, char** argv) {  // NOLINT(bugprone-exception-escape): only the flags' own set-up can throw
  CLI::App program("Ask a language or vision-language model about images and video.", "polyrope-vlm");
  polyrope::cli::AskFlags flags;
  flags.add_to(program);
  program.callback([&] {
    flags.finish();
    if (flags.batch) return polyrope::cli::answer_batch(flags);
    polyrope::cli::ask(flags);
  });
  return polyrope::cli::run(program, argc, argv);
}
