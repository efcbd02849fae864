#pragma once

#include <optional>
#include <string>

#include "polyrope/vlm/hub.h"
#include "polyrope/vlm/session.h"
#include "tools/common/program.h"
#include "tools/common/progress_line.h"

namespace polyrope::cli {

/// The flags that say which checkpoint to run, and how.
struct LoadFlags {
  std::string model;
  std::string revision = vlm::Hub().revision;
  vlm::ModelOptions options;
  vlm::SessionOptions session;
  bool quiet = false;
  bool json = false;

  void add_to(CLI::App& command);

  vlm::Progress progress() const { return quiet ? vlm::Progress() : ProgressLine(); }

  /// The checkpoint's folder, after any download. `also` may refuse it before its weights are downloaded.
  std::string locate(const vlm::CheckpointCheck& also = {}) const;

  /// The checkpoint's folder, and what `prepare` makes of it. That is called once, and like `also` may refuse
  /// the checkpoint before its weights are downloaded.
  template <class Prepare>
  auto locate_and(const Prepare& prepare, const vlm::CheckpointCheck& also = {}) const {
    std::optional<std::invoke_result_t<Prepare, std::filesystem::path>> prepared;
    std::string folder = locate([&](const std::filesystem::path& files) {
      if (also) also(files);
      prepared = prepare(files);
    });
    if (!prepared) prepared = prepare(folder);
    return std::pair(std::move(folder), *std::move(prepared));
  }

  vlm::Model load(const std::string& folder) const;
};

}  // namespace polyrope::cli
