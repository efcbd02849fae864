#include "tools/common/load_flags.h"

#include <unistd.h>

namespace polyrope::cli {

void LoadFlags::add_to(CLI::App& command) {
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

std::string LoadFlags::locate(const vlm::CheckpointCheck& also) const {
  vlm::Hub hub = vlm::Hub::from_environment();
  hub.revision = revision;
  if (!quiet) hub.on_warning = warn;
  return vlm::locate_checkpoint(model, hub, progress(), [&](const std::filesystem::path& folder) {
    vlm::Model::check(folder, options);
    if (also) also(folder);
  });
}

vlm::Model LoadFlags::load(const std::string& folder) const {
  vlm::ModelOptions loading = options;
  // In a log, a refusal of the checkpoint stays the only message.
  if (isatty(STDERR_FILENO) != 0) loading.progress = progress();
  return vlm::Model::load(folder, loading);
}

}  // namespace polyrope::cli
