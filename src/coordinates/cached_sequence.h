#pragma once

#include "polyrope/sequence.h"

namespace polyrope {

class SealedReader;
class SealedWriter;

/// What a cache does to its sequence beyond the public calls, which would mark the tokens as the caller's
/// own.
class CachedSequence {
 public:
  /// Adds some of the tokens behind `angles`, with their provenance. With room reserved, it cannot fail.
  static void append(Sequence& sequence, const Angles& angles, Span tokens);
  static void restore_cursor(Sequence& sequence, double cursor);
  static auto tables(const Sequence& sequence) { return sequence.tables(); }

  /// The provenance of all tokens, as docs/cache.md lists its fields. Reading replaces what the sequence has.
  static void write_provenance(SealedWriter& out, const Sequence& sequence);
  static void read_provenance(SealedReader& in, Sequence& sequence);
  /// For a file that holds none: recognizes text, and leaves the other tokens as placed by the caller.
  static void infer_provenance(Sequence& sequence);
};

}  // namespace polyrope
