#include "vlm/hub/download.h"

#include <algorithm>

#include "base/require.h"
#include "vlm/hub/cached_repo.h"
#include "vlm/hub/digest.h"
#include "vlm/hub/remote_repo.h"
#include "vlm/layers/weights.h"

namespace polyrope::vlm {
namespace {

constexpr const char* kConfigFile = "config.json";
constexpr const char* kTokenizerFile = "tokenizer.json";
constexpr const char* kOptionalFiles[] = {"generation_config.json",   "tokenizer_config.json",
                                          "special_tokens_map.json",  "chat_template.json",
                                          "chat_template.jinja",      "processor_config.json",
                                          "preprocessor_config.json", "video_preprocessor_config.json"};

bool has_weights(const std::filesystem::path& folder) {
  return std::ranges::all_of(shard_names(folder),
                             [&](const std::string& name) { return exists(folder / name); });
}

/// All files come from one commit, even if the branch moves meanwhile.
class CheckpointDownload {
 public:
  CheckpointDownload(const std::string& id, const Hub& hub, const Progress& progress)
      : id_(id), hub_(hub), progress_(progress), cache_(hub, id), remote_(hub, id) {}

  std::filesystem::path run(const CheckpointCheck& check) {
    choose_commit();
    fetch_required(kConfigFile);
    for (const char* name : kOptionalFiles) fetch_optional(name);
    fetch_required(kTokenizerFile);
    if (!has_weights(folder())) {
      check(folder());
      fetch_weights();
    }
    // Only now, so that an update that fails leaves the last whole copy in use offline.
    cache_.note_revision(hub_.revision, commit_);
    return folder();
  }

 private:
  std::filesystem::path folder() const { return cache_.snapshot(commit_); }
  bool holds(const std::string& name) const { return exists(folder() / name); }
  bool can_run() const {
    return !commit_.empty() && holds(kConfigFile) && holds(kTokenizerFile) && has_weights(folder());
  }

  /// Asks the hub where a branch or a tag is now. Failing that, it stays where the cache last saw it.
  void choose_commit() {
    commit_ = cache_.commit_of(hub_.revision);
    if (is_digest(hub_.revision)) return;
    const RemoteFile config = remote_.look_up(hub_.revision, kConfigFile, /*retries=*/!can_run());
    if (config.state == RemoteFile::kPresent) {
      commit_ = config.commit;
      return store(config);
    }
    require(config.state != RemoteFile::kAbsent,
            "{}: {}; a repository of GGUF files or of an adapter is not supported", id_, config.problem);
    require(can_run(), "{} is not a folder, and {}", id_, config.problem);
    do_without_hub(config.problem);
  }

  void do_without_hub(const std::string& problem) {
    cache_only_ = true;
    if (hub_.on_warning && !hub_.offline)
      hub_.on_warning(fmt::format("using the cached {}: {}", id_, problem));
  }

  void store(const RemoteFile& file) {
    if (holds(file.name)) return;
    cache_.add(commit_, file.name, file.etag,
               [&](const std::filesystem::path& partial) { remote_.download(file, partial, progress_); });
  }

  RemoteFile fetch(const std::string& name) {
    RemoteFile file = remote_.look_up(commit_, name, /*retries=*/!can_run());
    if (file.state == RemoteFile::kPresent) store(file);
    if (file.state == RemoteFile::kAbsent) cache_.note_absent(commit_, name);
    return file;
  }

  /// Returns whether the snapshot holds the file now. A failed request must not pass for a missing file: a
  /// model would then run without its chat template. Only a copy that was cached before is used as it is.
  bool fetch_optional(const std::string& name) {
    if (holds(name) || cache_only_ || cache_.is_known_absent(commit_, name)) return holds(name);
    if (const RemoteFile file = fetch(name); file.state == RemoteFile::kUnknown) {
      require(can_run(), "cannot get {} of {}: {}", name, id_, file.problem);
      do_without_hub(file.problem);
    }
    return holds(name);
  }

  /// It ignores .no_exist, so one wrong answer from a server does not bar the model for good.
  void fetch_required(const std::string& name, std::string_view advice = "") {
    if (holds(name)) return;
    const RemoteFile file = fetch(name);
    require(file.state == RemoteFile::kPresent, "cannot get {} of {}: {}{}", name, id_, file.problem,
            file.state == RemoteFile::kUnknown ? "" : advice);
  }

  void fetch_weights() {
    // As in transformers, a single file comes before an index of shards.
    if (fetch_optional(kSingleShard)) return;
    if (!fetch_optional(kShardIndex))
      fetch_required(kSingleShard, "; only safetensors weights are supported");
    for (const std::string& shard : shard_names(folder())) fetch_required(shard);
  }

  const std::string& id_;
  const Hub& hub_;
  const Progress& progress_;
  CachedRepo cache_;
  RemoteRepo remote_;
  std::string commit_;
  bool cache_only_ = false;  // the hub has failed once, and is not asked again
};

}  // namespace

std::filesystem::path download_checkpoint(const std::string& id, const Hub& hub, const Progress& progress,
                                          const CheckpointCheck& check) {
  return CheckpointDownload(id, hub, progress).run(check);
}

}  // namespace polyrope::vlm
