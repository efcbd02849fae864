#include "vlm/hub/download.h"

#include <fmt/format.h>

#include <algorithm>
#include <optional>
#include <set>
#include <vector>

#include "base/json_file.h"
#include "base/require.h"
#include "vlm/check_tensors.h"
#include "vlm/hub/cached_repo.h"
#include "vlm/hub/digest.h"
#include "vlm/hub/file_names.h"
#include "vlm/hub/remote_repo.h"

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
    store(find_required(kConfigFile));
    for (const char* name : kOptionalFiles) store(find_optional(name));
    store(find_required(kTokenizerFile));
    report_unknown_files();
    if (!has_weights(folder())) {
      check(folder());
      const std::vector<RemoteFile> shards = find_shards();
      if (hub_.checks_tensors) check_headers(shards);
      for (const RemoteFile& shard : shards) store(shard);
    }
    // Only now, so that an update that fails leaves the last whole copy in use offline.
    cache_.note_revision(hub_.revision, commit_);
    return folder();
  }

 private:
  std::filesystem::path folder() const { return cache_.snapshot(commit_); }
  bool holds(const std::string& name) const { return exists(folder() / name); }
  bool is_absent(const std::string& name) const {
    return absent_.contains(name) || cache_.is_known_absent(commit_, name);
  }
  bool can_run() const {
    return !commit_.empty() && holds(kConfigFile) && holds(kTokenizerFile) && has_weights(folder());
  }

  /// Whether the cached copy is as good as the hub's, so that a failed request is not worth another try.
  bool is_whole() const { return can_run() && unknown_files().empty(); }

  bool has_key(const char* name, const char* key) const {
    const auto has = [&](const nlohmann::json& file) { return file.contains(key) && !file[key].is_null(); };
    return holds(name) && read_json(folder() / name, has, kMaxTokenizerBytes);
  }

  bool has_template() const {
    return holds("chat_template.jinja") || holds("chat_template.json") ||
           has_key("tokenizer_config.json", "chat_template") ||
           has_key("processor_config.json", "chat_template");
  }

  /// Whether transformers would read this optional file for this model.
  bool matters(std::string_view name) const {
    if (name == "special_tokens_map.json") return !has_key("tokenizer_config.json", "added_tokens_decoder");
    const bool is_processors = name.ends_with("processor_config.json") || name == "chat_template.json";
    return !is_processors || has_key(kConfigFile, "vision_config");
  }

  /// The files that matter, which the snapshot lacks and the model may have.
  std::vector<std::string> unknown_files() const {
    std::vector<std::string> names;
    for (const char* name : kOptionalFiles) {
      if (!holds(name) && !is_absent(name) && matters(name)) names.emplace_back(name);
    }
    return names;
  }

  /// A copy that was cached before must work offline, and some mirrors give a bare 404 for every missing
  /// file.
  void report_unknown_files() const {
    const std::vector<std::string> names = unknown_files();
    if (names.empty()) return;
    const bool lost_template = !has_template() && std::ranges::any_of(names, [](const std::string& name) {
      return name.starts_with("chat_template.") || name == "tokenizer_config.json";
    });
    if (!cache_only_) {
      return require(
          !lost_template,
          "{} may have {}, which the server answers with a 404 that is not the hub's own, and no other "
          "file has its chat template. If the model has no such file, create an empty one of that name in {}",
          id_, fmt::join(names, ", "), cache_.absent_files(commit_).string());
    }
    const std::string warning =
        fmt::format("{} may have {}, which the cache lacks, so {}. Run once with the hub in reach", id_,
                    fmt::join(names, ", "),
                    lost_template ? "its chat template is unknown, and a built-in one may give another prompt"
                                  : "its prompts and answers may be wrong");
    if (hub_.on_warning) return hub_.on_warning(warning);
    fmt::print(stderr, "warning: {}\n", warning);
  }

  /// Asks the hub where a branch or a tag is now. Failing that, it stays where the cache last saw it.
  void choose_commit() {
    commit_ = cache_.commit_of(hub_.revision);
    if (is_digest(hub_.revision)) return;
    const RemoteFile config = remote_.look_up(hub_.revision, kConfigFile, /*retries=*/!is_whole());
    if (config.state == RemoteFile::kPresent) {
      commit_ = config.commit;
      hub_answered_ = true;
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
    if (file.state != RemoteFile::kPresent || holds(file.name)) return;
    cache_.add(commit_, file.name, file.etag,
               [&](const std::filesystem::path& partial) { remote_.download(file, partial, progress_); });
  }

  RemoteFile find(const std::string& name) {
    RemoteFile file = remote_.look_up(commit_, name, /*retries=*/!is_whole());
    // A bare 404 may be a passing fault of a mirror, so it gets a second request.
    if (file.state == RemoteFile::kNotFound) file = remote_.look_up(commit_, name, /*retries=*/!is_whole());
    hub_answered_ |= file.state != RemoteFile::kUnknown;
    if (file.state == RemoteFile::kAbsent) {
      absent_.insert(name);
      if (file.commit == commit_) cache_.note_absent(commit_, name);
    }
    return file;
  }

  /// A failed request must not pass for a missing file: a model would then run without its chat template. A
  /// cached copy with gaps is used only if the hub never answered.
  RemoteFile find_optional(const std::string& name) {
    if (holds(name) || cache_only_ || is_absent(name)) return {.name = name};
    RemoteFile file = find(name);
    if (file.state == RemoteFile::kUnknown) {
      require(hub_answered_ ? is_whole() : can_run(), "cannot get {} of {}: {}", name, id_, file.problem);
      do_without_hub(file.problem);
    }
    return file;
  }

  /// It ignores .no_exist, so one wrong answer from a server does not bar the model for good.
  RemoteFile find_required(const std::string& name, std::string_view advice = "") {
    if (holds(name)) return {.name = name};
    RemoteFile file = find(name);
    require(file.state == RemoteFile::kPresent, "cannot get {} of {}: {}{}", name, id_, file.problem,
            file.state == RemoteFile::kUnknown ? "" : advice);
    return file;
  }

  /// All the files of weights. Those that the snapshot holds have only their names.
  std::vector<RemoteFile> find_shards() {
    // As in transformers, a single file comes before an index of shards.
    const RemoteFile single = find_optional(kSingleShard);
    if (single.state == RemoteFile::kPresent || holds(kSingleShard)) return {single};
    store(find_optional(kShardIndex));
    const std::string_view advice = holds(kShardIndex) ? "" : "; only safetensors weights are supported";
    std::vector<RemoteFile> shards;
    for (const std::string& name : shard_names(folder())) shards.push_back(find_required(name, advice));
    return shards;
  }

  /// Nothing if the header cannot be had or parsed. A proxy may be at fault, which only a download's digest
  /// shows.
  std::optional<TensorShapes> shapes_of(const RemoteFile& shard) {
    // The blob is there if another commit has the same file.
    const std::filesystem::path local = holds(shard.name) ? folder() / shard.name : cache_.blob(shard.etag);
    const auto header = exists(local) ? std::nullopt : remote_.read_header(shard);
    try {
      return header ? parse_tensor_shapes(header->json, header->data_bytes) : read_tensor_shapes(local);
    } catch (const Error&) {
      return std::nullopt;
    }
  }

  /// Without one of the headers, no tensor can be called missing, so the check is left to Model::load().
  void check_headers(const std::vector<RemoteFile>& shards) {
    TensorShapes shapes;
    for (const RemoteFile& shard : shards) {
      std::optional<TensorShapes> own = shapes_of(shard);
      if (!own) return;
      shapes.merge(*own);
    }
    check_tensors(folder(), id_, std::move(shapes));
  }

  const std::string& id_;
  const Hub& hub_;
  const Progress& progress_;
  CachedRepo cache_;
  RemoteRepo remote_;
  std::string commit_;
  std::set<std::string> absent_;  // as the hub said in this run, which the cache may not record
  bool hub_answered_ = false;
  bool cache_only_ = false;  // the hub has failed once, and is not asked again
};

}  // namespace

std::filesystem::path download_checkpoint(const std::string& id, const Hub& hub, const Progress& progress,
                                          const CheckpointCheck& check) {
  return CheckpointDownload(id, hub, progress).run(check);
}

}  // namespace polyrope::vlm
