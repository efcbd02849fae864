#pragma once

#include <unistd.h>

#include <optional>
#include <string>

#include "polyrope/vlm/hub.h"
#include "polyrope/vlm/session.h"
#include "tools/common/program.h"

namespace polyrope::cli {

/// Shows progress on standard error: one line that a terminal redraws, or in a log each quarter of a step.
class ProgressLine {
 public:
  void operator()(std::string_view step, Index done, Index total) {
    const Index percent = 100 * done / total;
    const Index stage = terminal_ ? percent : percent / 25;
    if (stage == shown_ || (!terminal_ && stage == 0 && done > 0)) return;
    shown_ = done == total ? -1 : stage;
    if (!terminal_) return fmt::print(stderr, "{}: {}%\n", printable(step), percent);
    fmt::print(stderr, "\r\x1b[K{}", done == total ? "" : fmt::format("{}: {}%\r", printable(step), percent));
  }

 private:
  bool terminal_ = isatty(STDERR_FILENO) != 0;
  Index shown_ = -1;
};

/// The flags that say which checkpoint to run, and how.
struct LoadFlags {
  std::string model;
  std::string revision = vlm::Hub().revision;
  vlm::ModelOptions options;
  vlm::SessionOptions session;
  bool quiet = false;
  bool json = false;

  void add_to(CLI::App& command) {
    command.add_option("--model", model, "A checkpoint's folder, or its Hugging Face id")->required();
    command.add_option("--revision", revision, "With an id: a branch, a tag or a commit")
        ->capture_default_str();
    std::map<std::string, Type> weight_types = cli::kPrecisions;
    weight_types.emplace("int4", Type::kInt4);
    add_choice(command, "--precision", options.precision, weight_types,
               "The weights' type; int4 is for the decoder's layers, with the rest in int8. Default: the "
               "checkpoint's");
    add_choice(command, "--attention", session.attention_type, cli::kPrecisions,
               "The type of attention's products. Default: f32 with f32 weights, else bf16");
    add_choice(command, "--cache", session.cache_type, cli::kCacheTypes,
               "The KV cache's type. Default: f32 with f32 weights, else bf16");
    command
        .add_option_function<int>(
            "--state-budget", [this](int mebibytes) { session.state_budget = std::size_t(mebibytes) << 20; },
            "The most MiB for copies of a recurrent state, as in Qwen3.5. Default: 256")
        ->check(CLI::Range(0, 1 << 24));
    command.add_flag("--default-processor", options.default_processor,
                     "If the checkpoint has no preprocessor_config.json, use its family's image settings");
    add_threads_option(command, options.cpu);
    command.add_flag("--quiet", quiet, "Show no progress or timing");
    add_json_flag(command, json);
  }

  vlm::Progress progress() const { return quiet ? vlm::Progress() : ProgressLine(); }

  /// The checkpoint's folder, after any download. `also` may refuse it before its weights are downloaded.
  std::string locate(const vlm::CheckpointCheck& also = {}) const {
    vlm::Hub hub = vlm::Hub::from_environment();
    hub.revision = revision;
    if (!quiet) hub.on_warning = warn;
    return vlm::locate_checkpoint(model, hub, progress(), [&](const std::filesystem::path& folder) {
      vlm::Model::check(folder, options);
      if (also) also(folder);
    });
  }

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

  vlm::Model load(const std::string& folder) const {
    vlm::ModelOptions loading = options;
    // In a log, a refusal of the checkpoint stays the only message.
    if (isatty(STDERR_FILENO) != 0) loading.progress = progress();
    return vlm::Model::load(folder, loading);
  }
};

}  // namespace polyrope::cli
