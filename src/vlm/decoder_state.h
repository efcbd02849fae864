#pragma once

#include <map>
#include <memory>
#include <vector>

#include "base/sealed_stream.h"
#include "polyrope/cache.h"
#include "vlm/layers/decoder.h"

namespace polyrope::vlm {

inline DeltaNetInputs tokens_of(const DeltaNetInputs& in, Span rows) {
  return {in.qkv.tokens(rows), in.z.tokens(rows), in.b.tokens(rows), in.a.tokens(rows)};
}

/// What the decoder's layers remember of one sequence: keys and values, and the states of recurrent layers.
/// Those cannot be cut back, so it keeps copies of them at some slots.
class DecoderState {
 public:
  DecoderState(const Decoder& decoder, const StackShape& shape, const Convention& convention, Type cache_type,
               std::size_t copy_budget);
  DecoderState fork() const;

  /// The slots that every layer has read.
  Index tokens() const { return tokens_; }
  const KvCache& cache() const { return cache_; }
  bool is_recurrent() const { return recurrent_.size() > 0; }
  std::size_t recurrent_bytes() const { return (1 + copies_.size()) * recurrent_.size() * sizeof(float); }

  /// The latest slot, up to `slot`, from which reading can go on.
  Index resumable(Index slot) const;
  /// Goes back to a slot that resumable() gave.
  void rewind(Index slot);
  /// Keeps or makes copies at these slots, the first ones first, and then keeps what else the budget allows.
  void plan_copies(std::span<const Index> wanted);

  /// Between these two, each layer gets the tokens up to `end`. After a failure, only rewind() carries on.
  void begin_pass() { intact_ = false; }
  void end_pass(Index end);
  CacheLayer cache_of(Index layer) { return cache_.layer(places_[layer]); }
  /// Runs a recurrent layer over the tokens from `first_slot` on.
  void recur(Context& cpu, Index layer, const DeltaNet& weights, Index first_slot, const DeltaNetInputs& in,
             View out);

  void write(SealedWriter& out) const;
  /// Into a new state of the same model.
  void read(SealedReader& in);

 private:
  DecoderState(std::vector<Index> places, KvCache cache);

  /// For each layer, its index in the cache or its first float in the recurrent state.
  std::vector<Index> places_;
  KvCache cache_;
  Eigen::VectorXf recurrent_;
  /// By slot. Those past tokens_ are still to be filled, and the others never change, so forks share them.
  std::map<Index, std::shared_ptr<Eigen::VectorXf>> copies_;
  std::size_t most_copies_ = 0;
  Index tokens_ = 0;
  /// Whether recurrent_ is that of tokens_.
  bool intact_ = true;
};

}  // namespace polyrope::vlm
