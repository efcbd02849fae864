#include "polyrope/vlm/hub.h"

#include <algorithm>

#include "base/letter_case.h"
#include "base/require.h"
#include "polyrope/vlm/model.h"
#include "vlm/hub/download.h"
#include "vlm/hub/file_names.h"

namespace polyrope::vlm {
namespace {

namespace fs = std::filesystem;

/// The cache parts the owner from the name with two hyphens, so an id has none.
bool is_hub_id(std::string_view model) {
  const std::size_t slash = model.find('/');
  return slash != std::string_view::npos && is_plain_name(model.substr(0, slash)) &&
         is_plain_name(model.substr(slash + 1)) && !model.contains("--");
}

/// A revision, such as refs/pr/1, becomes a path under the cache's refs/, and must stay there.
bool is_revision(const fs::path& revision) {
  const auto is_name = [](const fs::path& part) { return !part.empty() && part.native()[0] != '.'; };
  return !revision.empty() && revision.is_relative() &&
         std::all_of(revision.begin(), revision.end(), is_name);
}

bool is_gguf(const fs::path& file) { return lower_case(file.extension().native()) == ".gguf"; }

/// Refuses a GGUF file, or a folder that has one and no config.json.
void refuse_gguf(const fs::path& model) {
  const bool gguf = is_directory(model) ? !exists(model / "config.json") &&
                                              std::any_of(fs::directory_iterator(model), {}, is_gguf)
                                        : is_gguf(model);
  require(!gguf,
          "{}: GGUF is not supported; give the folder or the hub id of the original checkpoint, which has "
          "config.json and safetensors weights",
          model.string());
}

fs::path local_folder(const fs::path& model) {
  if (is_directory(model)) return model;
  require(model.filename() == "config.json",
          "{} is a file; give the checkpoint's folder, which has config.json", model.string());
  return absolute(model).parent_path();
}

}  // namespace

fs::path locate_checkpoint(const std::string& model, const Hub& hub, const Progress& progress,
                           const CheckpointCheck& check) {
  try {
    refuse_gguf(model);
    if (fs::exists(model)) {
      require(hub.revision == Hub().revision,
              "{} is on this machine, so it has no revision {}; give a hub id", model, hub.revision);
      return local_folder(model);
    }
    // A mistyped name in a local folder is not sent to the hub.
    require(
        is_hub_id(model) && !exists(fs::path(model).parent_path()),
        "{}: no such folder; give a checkpoint's folder, or a hub id (owner/name) whose owner is not also a "
        "folder here",
        model);
    require(is_revision(hub.revision), "the revision '{}' is not the name of a branch, a tag or a commit",
            hub.revision);
    return download_checkpoint(
        model, hub, progress, check ? check : [](const fs::path& folder) { Model::check(folder); });
  } catch (const fs::filesystem_error& error) {
    fail("{}", error.what());
  }
}

}  // namespace polyrope::vlm
