#pragma once

#include <filesystem>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "base/safetensors_header.h"
#include "polyrope/linear.h"
#include "polyrope/safetensors.h"
#include "polyrope/vlm/progress.h"
#include "vlm/hub/digest.h"

namespace polyrope::vlm {

/// A module whose weights make up some outputs of a projection.
struct LinearPart {
  std::string module;
  Index outputs = 0;
};

/// A checkpoint's tensors while a model is built from them. Each is checked against the shape that the config
/// implies. Projections are packed as they are read, so no tensor is ever in memory twice.
class Weights {
 public:
  /// Projections are kept as `type`, or else in bf16 if they come as bf16, and in f32 if not.
  Weights(const std::filesystem::path& folder, Context& cpu, std::optional<Type> type, Progress progress);
  /// For a dry run, which checks names and shapes and makes empty projections. `source` is for messages.
  Weights(std::filesystem::path source, Context& cpu, TensorShapes shapes);

  bool contains(const std::string& name) const { return shard_of_.contains(name) || shapes_.contains(name); }
  /// The one of `prefixes` under which the tensor `name` is stored.
  std::string prefix_of(const std::string& name, const std::vector<std::string>& prefixes) const;

  TokenMatrix<> matrix(const std::string& name, Index rows, Index columns);
  /// One projection whose outputs are those of `parts`, side by side. Its type is type(), unless one is
  /// given.
  Linear linear(const std::vector<LinearPart>& parts, Index inputs, bool bias, LinearOptions options = {});
  /// The embeddings or the output head. int8 inputs would double the model's error, and gain little for one
  /// token.
  Linear vocabulary(const LinearPart& matrix, Index width) {
    return linear({matrix}, width, false, {.quantize_inputs = false});
  }
  /// How the decoder's layers are kept, and how the rest is. Both are known once a projection has been made.
  Type decoder_type() const { return type_.value_or(Type::kF32); }
  Type type() const { return type_ == Type::kInt4 ? Type::kInt8 : decoder_type(); }
  std::size_t packed_bytes() const { return packed_bytes_; }
  /// Ends the progress report. Returns a digest of each tensor's first row, which tells checkpoints apart.
  std::string finish();

 private:
  bool is_dry_run() const { return shard_of_.empty(); }
  /// The file that holds a tensor, which must have this shape; null in a dry run. It also reports progress.
  const Safetensors* shard_with(const std::string& name, Index rows, Index columns);

  std::filesystem::path folder_;
  Context& cpu_;
  std::optional<Type> type_;
  Progress progress_;
  TensorShapes shapes_;  // of a dry run
  std::map<std::string, Safetensors> shard_of_;
  Digest identity_;
  Index tensors_read_ = 0;
  std::size_t packed_bytes_ = 0;
};

}  // namespace polyrope::vlm
