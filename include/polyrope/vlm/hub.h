#pragma once

#include <chrono>
#include <filesystem>
#include <functional>
#include <string>
#include <string_view>

#include "polyrope/vlm/progress.h"

namespace polyrope::vlm {

/// How to reach a Hugging Face hub, and the cache that polyrope shares with huggingface_hub.
struct Hub {
  std::string endpoint = "https://huggingface.co";
  /// Sent to the endpoint's own scheme, host and port only, never along a redirect to another.
  std::string token;
  std::filesystem::path cache;
  /// Use only what the cache holds.
  bool offline = false;
  /// A branch, a tag or a commit.
  std::string revision = "main";

  /// How long the hub may stay silent when it is asked about a file, and during a download.
  std::chrono::seconds etag_timeout{10};
  std::chrono::seconds download_timeout{10};
  /// The wait before the first of five retries. It doubles three times.
  std::chrono::milliseconds retry_wait{1000};
  /// The certificates to trust. Empty: the system's.
  std::filesystem::path certificates;
  /// False puts files into the snapshots themselves, and not links to blobs.
  bool symlinks = true;
  bool reports_progress = true;
  /// Before it downloads weights, it reads their headers and refuses what Model::load() would refuse of them.
  bool checks_tensors = true;
  /// Told why a download waits, and when a cached copy stands in for a hub that fails. If it is empty, only
  /// the warning that a file of the model may be missing is shown, on standard error.
  std::function<void(std::string_view)> on_warning;

  /// Reads huggingface_hub's variables, such as HF_HOME and HF_TOKEN, and the token of `hf auth login`.
  static Hub from_environment();
};

/// Given a folder with all of a checkpoint's files but the weights. It throws to refuse the checkpoint.
using CheckpointCheck = std::function<void(const std::filesystem::path& folder)>;

/// The folder of a checkpoint. `model` is that folder, or a hub id such as "Qwen/Qwen3-VL-2B-Instruct", whose
/// missing files are downloaded, resuming where an earlier try stopped, and checked against their digests.
/// If the hub is out of reach, a cached copy is used. `check` runs before any weights are downloaded, and is
/// by default Model::check().
std::filesystem::path locate_checkpoint(const std::string& model, const Hub& hub = Hub::from_environment(),
                                        const Progress& progress = {}, const CheckpointCheck& check = {});

}  // namespace polyrope::vlm
