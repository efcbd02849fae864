#include "cache/append.h"

#include <algorithm>
#include <atomic>
#include <bit>
#include <cassert>

#include "attention/key_centre.h"
#include "runtime/tensors.h"

namespace polyrope {
namespace {

/// Some of the new tokens, which lie in one page and one segment.
struct Piece {
  Run run;
  Span tokens;
  /// If the run's centres are yet to be found, they go here.
  Centres* unknown_centres = nullptr;
  /// The first of the tokens whose key, in some head, strays past its centre's reach. Those before it are
  /// stored.
  Index first_stray = tokens.end;
};

class Appender {
 public:
  Appender(Runtime& runtime, Runs& runs, const CacheOptions& options, const NewTokens& in)
      : runtime_(runtime), runs_(runs), options_(options), in_(in), pieces_(&runtime.lists) {}

  void run() {
    grow_last_page();
    list_pieces();
    if (std::ranges::any_of(pieces_, &Piece::unknown_centres)) {
      for_each_head(pieces_, [&](Worker& worker, Piece& piece, Index head) {
        if (piece.unknown_centres) (*piece.unknown_centres)[head] = first_centre(worker, piece, head);
      });
    }
    for_each_head(pieces_, [&](Worker& worker, Piece& piece, Index head) {
      store_keys(worker, piece, head, 0);
      if (options_.latent) return;
      kernels::write_rows(rows_of_head(in_.v, head).rows(piece.tokens), piece.run.page->values(head),
                          piece.run.page_offsets.begin);
    });
    for (Piece& piece : pieces_) {
      for (add_stored_tokens(piece); !piece.tokens.empty(); add_stored_tokens(piece)) recentre(piece);
    }
  }

 private:
  template <class Task>
  void for_each_head(std::span<Piece> pieces, const Task& task) {
    runtime_.run(std::ssize(pieces) * options_.heads, [&](Worker& worker, Index index) {
      task(worker, pieces[index / options_.heads], index % options_.heads);
    });
  }

  /// A token's segment, counted from the first new token.
  Span segment_of(Index token) const {
    const Index count = in_.k.tokens();
    // Without a mask they continue the stored segment, so a sample may reach back into the last run.
    if (!in_.mask) return {runs_.empty() ? 0 : -kBlockKeys, count};
    const Index first_slot = in_.mask->keys() - count;
    return moved(in_.mask->keys_of_segment(in_.mask->segment_of(first_slot + token)), -first_slot);
  }

  /// What a page needs for the new tokens after these.
  Index capacity_after(Index tokens) const {
    const auto wanted = static_cast<Index>(std::bit_ceil<std::size_t>(tokens + in_.k.tokens()));
    return std::clamp(wanted, Page::kLeastCapacity, kBlockKeys);
  }

  /// A page that is not yet full size is the layer's only one.
  void grow_last_page() {
    if (runs_.empty()) return;
    const std::shared_ptr<Page> small = runs_.back().page;
    const Index used = runs_.back().page_offsets.end;
    if (capacity_after(used) <= small->capacity()) return;
    const auto page = std::make_shared<Page>(options_, small->type(), capacity_after(used));
    runtime_.run(options_.heads, [&](Worker&, Index head) { page->copy_from(*small, head, {0, used}, 0); });
    for (Run& run : runs_) run.page = page;
  }

  void list_pieces() {
    Run run = runs_.empty() ? Run{} : runs_.back();
    run.shift = in_.shift;
    for (Span tokens; tokens.end < in_.k.tokens();) {
      const Span segment = segment_of(tokens.end);
      if (!run.page || !has_room_after(run)) {
        const Index capacity = in_.whole_layer && !run.page ? capacity_after(0) : kBlockKeys;
        run = {std::make_shared<Page>(options_, Page::open_type(options_), capacity), {}, in_.shift};
      }
      tokens = {tokens.end, std::min(segment.end, tokens.end + kBlockKeys - run.page_offsets.end)};
      run.page_offsets = moved({0, tokens.size()}, run.page_offsets.end);
      assert(run.page_offsets.end <= run.page->capacity());
      std::shared_ptr<Centres> fresh;
      if (!run.centres || tokens.begin == segment.begin) {
        run.centres = fresh = std::make_shared<Centres>(options_.heads);
      }
      pieces_.push_back({run, tokens, fresh.get()});
    }
  }

  kernels::RotationArgs rotation(Index token, Index head) const {
    return in_.rotator ? in_.rotator->forward(in_.first_angle + token, head, options_.heads)
                       : kernels::RotationArgs{};
  }

  /// Rotated keys in f32. Tokens before the first new one come from the last run.
  kernels::Rows read_keys(Worker& worker, Span tokens, Index head) const {
    const kernels::Rows rows{worker.unpacked.reserve<float>(kCentreSample * options_.head_dim), Type::kF32,
                             tokens.size(), options_.head_dim};
    const Index stored = std::max<Index>(-tokens.begin, 0);
    if (stored > 0) {
      const Run& last = runs_.back();
      unpack_keys(last.page->keys(head), last.centre(head),
                  {last.page_offsets.end - stored, last.page_offsets.end}, rows.rows({0, stored}));
    }
    const Span fresh{tokens.begin + stored, tokens.end};
    kernels::copy_rotated(rows_of_head(in_.k, head).rows(fresh), rows.rows({stored, rows.count}),
                          rotation(fresh.begin, head));
    return rows;
  }

  HeadCentre first_centre(Worker& worker, const Piece& piece, Index head) const {
    const Index first = piece.tokens.begin;
    const Span segment = segment_of(first);
    const Index stored = runs_.empty() ? 0 : runs_.back().page_offsets.size();
    Span sample = centre_sample(first, {std::max(segment.begin, -stored), segment.end});
    // Among so few keys, one attention sink would inflate the spread, so the first key alone decides.
    if (sample.size() < kLeastKeysForSpread) sample = {first, first + 1};
    HeadCentre centre = centre_of_sample(read_keys(worker, sample, head), in_.table, head, options_.heads);

    // A much wider spread than before means a mix of unlike keys, as in a draft tree. The old centre then
    // stays.
    constexpr float kMixture = 4;
    if (sample.begin >= 0 || !runs_.back().centres) return centre;
    const HeadCentre& before = (*runs_.back().centres)[head];
    return centre.reach > kMixture * before.reach ? before : centre;
  }

  /// The first `unchecked` keys are stored however far they lie from the centre.
  void store_keys(Worker& worker, Piece& piece, Index head, Index unchecked) const {
    const HeadCentre& centre = (*piece.run.centres)[head];
    const auto pack = [&](Span tokens, std::optional<float> reach) {
      return pack_keys(worker, rows_of_head(in_.k, head).rows(tokens), rotation(tokens.begin, head),
                       centre.data(), piece.run.page->keys(head),
                       piece.run.page_offsets.begin + tokens.begin - piece.tokens.begin, reach);
    };
    Index end = piece.tokens.begin;
    if (unchecked > 0) end += pack({end, end + unchecked}, std::nullopt);
    if (end < piece.tokens.end) end += pack({end, piece.tokens.end}, centre.reach);
    const std::atomic_ref first_stray(piece.first_stray);
    for (Index seen = first_stray; end < seen && !first_stray.compare_exchange_weak(seen, end);) {
    }
  }

  /// Moves the tokens before the first stray from the piece to the runs.
  void add_stored_tokens(Piece& piece) {
    const Index count = piece.first_stray - piece.tokens.begin;
    if (count == 0) return;
    Run& run = piece.run;
    const Span offsets = moved({0, count}, run.page_offsets.begin);
    if (!runs_.empty() && runs_.back().page == run.page && runs_.back().centres == run.centres &&
        same_shift(runs_.back().shift, run.shift)) {
      runs_.back().page_offsets.end = offsets.end;
    } else {
      runs_.push_back({run.page, offsets, run.shift, run.centres});
    }
    run.page_offsets.begin += count;
    piece.tokens.begin += count;
  }

  /// Stores the piece's keys again, around centres that suit the first of them.
  void recentre(Piece& piece) {
    const auto centres = std::make_shared<Centres>(*piece.run.centres);
    piece.run.centres = centres;
    piece.first_stray = piece.tokens.end;
    for_each_head(std::span(&piece, 1), [&](Worker& worker, Piece&, Index head) {
      const kernels::Rows key = read_keys(worker, {piece.tokens.begin, piece.tokens.begin + 1}, head);
      (*centres)[head] = centre_for_key(key, (*centres)[head], in_.table, head, options_.heads);
      store_keys(worker, piece, head, 1);
    });
  }

  Runtime& runtime_;
  Runs& runs_;
  const CacheOptions& options_;
  const NewTokens& in_;
  std::pmr::vector<Piece> pieces_;
};

}  // namespace

void append_tokens(Runtime& runtime, Runs& runs, const CacheOptions& options, const NewTokens& tokens) {
  Appender(runtime, runs, options, tokens).run();
}

}  // namespace polyrope
