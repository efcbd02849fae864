#pragma once

#include <map>
#include <string>

#include "polyrope/safetensors.h"
#include "tools/common/model_flags.h"

namespace polyrope::cli {

/// The flags of a command that reads one safetensors file and writes another.
struct FileFlags {
  ModelFlags model;
  ContextOptions context;
  bool json = false;
  std::string in;
  std::string out;

  void add_to(CLI::App& command, const std::string& in_help, const std::string& out_help);
  /// Writes the output file, then says what it holds.
  void write(const std::map<std::string, StoredTensor>& tensors) const;
};

/// A copy in f32, a row for each token.
TokenMatrix<> as_floats(ConstView tensor);

/// Throws, naming the first token of the tensor that has a NaN or an infinity.
void require_finite(const Safetensors& file, const std::string& name);

/// An input file, checked against the model that it is meant for.
struct TensorInput {
  TensorInput(const ModelFlags& model, const std::string& name);

  /// Queries or keys: as wide as the model's heads, with one token for each position unless `may_be_fewer`.
  ConstView rotatable(const std::string& name, bool may_be_fewer = false) const;
  /// A scaling that depends on length sees that of the whole file, whatever the slots.
  Angles angles(Span slots) const;
  Span all() const { return {0, positions.rows()}; }

  Convention convention;
  Safetensors file;
  Coordinates positions;
  TableOptions table;
};

}  // namespace polyrope::cli
