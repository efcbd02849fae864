#pragma once

#include <filesystem>
#include <string>

#include "polyrope/vlm/progress.h"

namespace polyrope::vlm {

/// A Hugging Face hub, and the cache that polyrope shares with its Python client.
struct Hub {
  std::string endpoint = "https://huggingface.co";
  /// Sent to the endpoint's own host and port only, never along a redirect to another.
  std::string token;
  std::filesystem::path cache;
  /// Use only what the cache holds.
  bool offline = false;

  /// Reads HF_ENDPOINT, HF_TOKEN, HF_HUB_OFFLINE, and HF_HUB_CACHE, HF_HOME, XDG_CACHE_HOME or HOME.
  static Hub from_environment();
};

/// The folder of a checkpoint. `model` is that folder, or a hub id such as "Qwen/Qwen3-VL-2B-Instruct", whose
/// missing files are downloaded, resuming where an earlier try stopped, and checked against their digests.
/// A revision that is in the cache is kept, and needs no network once it is complete. A model that cannot run
/// is refused before its weights are downloaded.
std::filesystem::path locate_checkpoint(const std::string& model, const Hub& hub = Hub::from_environment(),
                                        const Progress& progress = {});

}  // namespace polyrope::vlm
