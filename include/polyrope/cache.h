#pragma once

#include <cstddef>
#include <filesystem>
#include <memory>
#include <span>

#include "polyrope/attention.h"
#include "polyrope/convention.h"
#include "polyrope/sequence.h"

namespace polyrope {

struct CacheOptions {
  Index layers = 1;
  /// Key heads, not query heads.
  Index heads = 1;
  Index head_dim = 0;
  /// 0: the same as head_dim.
  Index value_dim = 0;
  /// f32, bf16, f16 or int8.
  Type type = Type::kF32;
  /// Latent attention (MLA): the first value_dim channels of a key are its value too, and are stored once.
  /// They must lie outside the rotary table. Calls leave Qkv::v empty.
  bool latent = false;
  /// The most tokens that the cache accepts. No memory is reserved for them.
  Index token_limit = kDefaultTokenLimit;

  bool operator==(const CacheOptions&) const = default;
};

class KvCache;

/// One layer of a cache, for attend().
struct CacheLayer {
  KvCache* cache = nullptr;
  Index index = 0;
};

/// The keys and values of one sequence, for all layers, with each token's coordinates. It grows page by
/// page and has one caller at a time. A forward pass gives every layer the same new tokens; edits come
/// between passes. A failed call leaves the cache as it was.
class KvCache {
 public:
  KvCache(const Convention& convention, const CacheOptions& options);
  /// For keys that need no rotation, and calls without angles. Its tokens have no positions: sequence() only
  /// counts them.
  explicit KvCache(const CacheOptions& options);
  KvCache(KvCache&&) noexcept;
  KvCache& operator=(KvCache&&) noexcept;
  ~KvCache();

  CacheLayer layer(Index index) { return {this, index}; }
  const CacheOptions& options() const;
  Index tokens() const;
  /// The memory of this cache's pages, those shared with a fork included.
  std::size_t bytes() const;

  /// The cached tokens' coordinates and the cursor. Copy it to carry on after an edit or a load.
  const Sequence& sequence() const;

  /// An independent cache with the same contents. The two share pages until one writes to them.
  KvCache fork() const;
  /// Keeps the first `tokens` slots; the cursor follows. This also abandons an unfinished forward pass.
  void truncate(Index tokens);
  /// Truncates to the first `tokens` tokens ever appended, for prefix reuse. If an edit has removed or moved
  /// any of them, returns false and changes nothing.
  [[nodiscard]] bool rewind(Index tokens);
  /// Removes any slots. What follows keeps its coordinates, or moves back to close the gap.
  void remove(Span slots, Gap gap = Gap::kKeep);
  /// Removes many spans, given in order, in one pass. All that is left keeps its coordinates.
  void prune(std::span<const Span> spans);
  /// Of the draft tree in the last slots, keeps the path from a root to the node `last`, or nothing for -1.
  /// The cache and its cursor are then as if that path alone had been appended.
  void accept(std::span<const Index> parents, Index last);
  /// Adds `by`, one number an axis, to the coordinates from slot `first` on. Stored keys are not touched.
  void shift(Index first, const Eigen::Ref<const Eigen::RowVectorXd>& by);
  /// Removes all that lies outside `window` and closes the gap, which bounds an endless stream.
  void slide(Window window);

  /// Replaces `file` atomically.
  void save(const std::filesystem::path& file) const;
  /// Refuses a file that is cut short, damaged or from another convention.
  static KvCache load(const std::filesystem::path& file, const Convention& convention);
  /// The same under the convention that the file names, or none.
  static KvCache load(const std::filesystem::path& file);

  /// Internal.
  struct State;

 private:
  explicit KvCache(std::unique_ptr<State> state);

  std::unique_ptr<State> state_;
};

/// Appends k and v to the layer, then attends over all that it holds: decode and chunked prefill.
/// `angles` covers the new tokens, and the mask counts the cache's slots. Several new queries need a mask to
/// be stated, if only Mask::none().
void attend(Context& cpu, const Qkv& in, const Angles& angles, CacheLayer cache, View out,
            const AttendOptions& options = {});
/// The same without angles, for a cache that rotates nothing.
void attend(Context& cpu, const Qkv& in, CacheLayer cache, View out, const AttendOptions& options = {});

/// Adds keys and values to the layer without attending. A latent cache leaves `v` empty.
void append(Context& cpu, ConstView k, ConstView v, const Angles& angles, CacheLayer cache,
            const AppendOptions& options = {});
void append(Context& cpu, ConstView k, ConstView v, CacheLayer cache, const AppendOptions& options = {});

/// One sequence's part in a batch.
struct BatchEntry {
  const Angles* angles = nullptr;
  CacheLayer cache;
  /// If set, these take the place of the call's own for this entry.
  const Mask* mask = nullptr;
  std::span<const float> key_bias;
  /// Without angles, for a cache that rotates nothing: how many of the new tokens are this entry's.
  Index tokens = 0;
};

/// Serves several sequences at once. The tensors hold each entry's new tokens, one entry after another.
/// Each entry gets the bits that it would get alone.
void attend(Context& cpu, const Qkv& in, std::span<const BatchEntry> batch, View out,
            const AttendOptions& options = {});

}  // namespace polyrope
