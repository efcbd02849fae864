#pragma once

#include <span>
#include <vector>

#include "polyrope/tower.h"
#include "polyrope/vlm/prompt.h"

namespace polyrope::vlm {

/// Several images as one input of a vision encoder. Their patches follow each other, and those of an image go
/// window by window, which makes each window a run of slots.
struct PackedImages {
  PackedImages(std::span<const Picture* const> images, const Convention& encoder);

  /// What an image takes of the batch.
  struct Part {
    /// Its own tokens, in the order in which they are packed.
    std::vector<Index> order;
    Span tokens;
    Span patches;
    /// The index in `windows.boundaries` at which it ends.
    Index last_boundary = 0;
  };
  std::vector<Part> parts;
  /// As if the batch were one image, with the tokens of each numbered on from those before.
  Windows windows;
  Coordinates coordinates;
  /// Picture::groups, numbered in the same way. Empty if no image has any.
  std::vector<Index> groups;
};

/// `rows`, which has the same number of rows for each token, with the tokens taken in `order`.
template <class Matrix>
Matrix gather_tokens(const Matrix& rows, std::span<const Index> order) {
  const Index each = rows.rows() / std::ssize(order);
  Matrix gathered(rows.rows(), rows.cols());
  for (Index at = 0; at < std::ssize(order); ++at) {
    gathered.middleRows(at * each, each) = rows.middleRows(order[at] * each, each);
  }
  return gathered;
}

}  // namespace polyrope::vlm
