#pragma once

#include "polyrope/sequence.h"

namespace polyrope {

class SealedReader;
class SealedWriter;

/// A KV cache's private access to its Sequence. The public calls would record the tokens as placed by the
/// caller, and a later edit could then not place them again.
class CachedSequence {
 public:
  /// Adds some of the tokens behind `angles`, with their provenance. After reserve(), it cannot fail.
  static void append(Sequence& sequence, const Angles& angles, Span tokens);
  static void restore_cursor(Sequence& sequence, double cursor);
  static auto tables(const Sequence& sequence) { return sequence.tables(); }

  /// The provenance of all tokens, as docs/cache.md lists its fields. Reading replaces what the sequence has.
  static void write_provenance(SealedWriter& out, const Sequence& sequence);
  static void read_provenance(SealedReader& in, Sequence& sequence);
  /// For format 1, which stores no provenance: recognizes text, and marks other tokens as placed by the
  /// caller.
  static void infer_provenance(Sequence& sequence);
};

}  // namespace polyrope
