#include "cache/append.h"

#include <algorithm>

#include "attention/key_centre.h"
#include "rotary/rotator.h"
#include "runtime/tensors.h"

namespace polyrope {
namespace {

/// Gives one head of a new page its centre. Where the new keys are too few, the sample reaches back into the
/// run that came before them.
void centre_page(Worker& worker, const WriteSlot& to, Index head, const Run& before, ConstView keys,
                 const Rotator& rotator) {
  const Span sample = centre_sample(to.tokens.begin, {-before.page_offsets.size(), keys.tokens()});
  const Index stored = std::max<Index>(-sample.begin, 0);
  const kernels::Rows rows{worker.unpacked.reserve<float>(kCentreSample * keys.channels()), Type::kF32,
                           sample.size(), keys.channels()};
  if (stored > 0) {
    unpack_keys(before.page->keys(head), before.page->centre(head),
                {before.page_offsets.end - stored, before.page_offsets.end}, rows.rows({0, stored}));
  }
  const Span fresh{sample.begin + stored, sample.end};
  kernels::copy_rotated(rows_of_head(keys, head).rows(fresh), rows.rows({stored, rows.count}),
                        rotator.forward(fresh.begin, head, keys.heads()));
  float centre[kernels::kMaxSide];
  if (find_key_centre(rows, rotator.angles().table(), head, keys.heads(), centre))
    to.page->set_centre(head, centre);
}

}  // namespace

void append_tokens(Runtime& runtime, Runs& runs, const CacheOptions& options, const Qkv& in,
                   const Angles& angles) {
  const Run before = runs.empty() ? Run{} : runs.back();
  const Rotator rotator(angles, &runtime.lists);
  std::pmr::vector<WriteSlot> write_slots(&runtime.lists);
  extend(runs, options, in.k.tokens(), before.shift, write_slots);

  // Only the first of them can lie in an old page.
  const std::span<const WriteSlot> new_pages(std::ranges::find_if(write_slots, &WriteSlot::opens_page),
                                             write_slots.end());
  runtime.run(std::ssize(new_pages) * options.heads, [&](Worker& worker, Index task) {
    centre_page(worker, new_pages[task / options.heads], task % options.heads, before, in.k, rotator);
  });
  runtime.run(std::ssize(write_slots) * options.heads, [&](Worker& worker, Index task) {
    const WriteSlot& to = write_slots[task / options.heads];
    const Index head = task % options.heads;
    pack_keys(worker, rows_of_head(in.k, head).rows(to.tokens),
              rotator.forward(to.tokens.begin, head, options.heads), to.page->centre(head),
              to.page->keys(head), to.first_offset);
    if (options.latent) return;
    kernels::write_rows(rows_of_head(in.v, head).rows(to.tokens), to.page->values(head), to.first_offset);
  });
}

}  // namespace polyrope
