#include "tools/vlm/save_file.h"

#include "base/require.h"
#include "polyrope/atomic_file.h"
#include "polyrope/overlay.h"

namespace polyrope::cli {

void keep_from_saving(const AskFlags& flags, const std::filesystem::path& other) {
  if (!flags.save) return;
  namespace fs = std::filesystem;
  std::error_code error;
  const auto resolved = [&](const fs::path& file) { return weakly_canonical(absolute(file, error), error); };
  // A folder is one of frames, whose images are all read.
  const bool inside = exists(fs::path(*flags.save), error) &&
                      equivalent(resolved(*flags.save).parent_path(), other, error) &&
                      can_write_image(*flags.save);
  require(!inside && !fs::equivalent(*flags.save, other, error) && resolved(*flags.save) != resolved(other),
          "--save {} would replace a file that this command uses: give another name", *flags.save);
}

void require_savable(const AskFlags& flags) {
  if (!flags.save) return;
  struct Tried : std::exception {};
  try {
    write_atomically(*flags.save, [](std::ostream&) { throw Tried(); });
  } catch (const Tried&) {  // NOLINT(bugprone-empty-catch): all but the writing itself has worked
  }
  keep_from_saving(flags, "/dev/stdin");
  for (const auto& file :
       {flags.prompt_file, flags.messages, flags.chat_template, flags.convention, flags.drawing}) {
    if (file) keep_from_saving(flags, *file);
  }
  std::error_code no_folder;
  for (const std::filesystem::path& file : std::filesystem::directory_iterator(flags.load.model, no_folder)) {
    const std::filesystem::path type = file.extension();
    if (type == ".json" || type == ".jinja" || type == ".safetensors") keep_from_saving(flags, file);
  }
}

}  // namespace polyrope::cli
