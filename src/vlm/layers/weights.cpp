#include "vlm/layers/weights.h"

#include <fmt/ranges.h>

#include "base/arithmetic.h"
#include "base/require.h"
#include "vlm/hub/file_names.h"

namespace polyrope::vlm {

Weights::Weights(const std::filesystem::path& folder, Context& cpu, std::optional<Type> type,
                 Progress progress)
    : folder_(folder), cpu_(cpu), type_(type), progress_(std::move(progress)) {
  for (const std::string& name : shard_names(folder)) {
    require(exists(folder / name), "{}: the weights file {} is missing", folder.string(), name);
    const Safetensors shard(folder / name);
    for (const std::string& tensor : shard.names()) shard_of_.emplace(tensor, shard);
  }
}

Weights::Weights(std::filesystem::path source, Context& cpu, TensorShapes shapes)
    : folder_(std::move(source)), cpu_(cpu), shapes_(std::move(shapes)) {}

std::string Weights::prefix_of(const std::string& name, const std::vector<std::string>& prefixes) const {
  for (const std::string& prefix : prefixes) {
    if (contains(prefix + name)) return prefix;
  }
  fail("{}: there is no tensor {} under any of {}", folder_.string(), name, prefixes);
}

const Safetensors* Weights::shard_with(const std::string& name, Index rows, Index columns) {
  require(contains(name), "{}: there is no tensor {}", folder_.string(), name);
  const auto require_shape = [&](Shape shape, const std::filesystem::path& source) {
    require(shape.tokens == rows && shape.channels == columns,
            "{}: tensor {} has the shape {} x {}, but config.json implies {} x {}", source.string(), name,
            shape.tokens, shape.channels, rows, columns);
  };
  if (is_dry_run()) {
    if (!shapes_.at(name)) fail("{}: {}", folder_.string(), shapes_.at(name).error());
    require_shape(*shapes_.at(name), folder_);
    return nullptr;
  }
  const Safetensors* shard = &shard_of_.at(name);
  require_shape(shard->matrix_shape(name), shard->file());
  if (progress_) progress_("loading weights", tensors_read_++, std::ssize(shard_of_));
  TokenMatrix<> first_row(1, columns);
  shard->read_rows(name, 0, {first_row, 1});
  identity_.add({reinterpret_cast<const char*>(first_row.data()), columns * sizeof(float)});
  return shard;
}

std::string Weights::finish() {
  if (progress_) progress_("loading weights", std::ssize(shard_of_), std::ssize(shard_of_));
  return identity_.finish();
}

TokenMatrix<> Weights::matrix(const std::string& name, Index rows, Index columns) {
  const Safetensors* shard = shard_with(name, rows, columns);  // checks the shape before it is allocated
  if (is_dry_run()) return TokenMatrix<>::Zero(1, 1);
  TokenMatrix<> values(rows, columns);
  shard->read_rows(name, 0, {values, 1});
  return values;
}

Linear Weights::linear(const std::vector<LinearPart>& parts, Index inputs, bool bias, LinearOptions options) {
  struct Source {
    const Safetensors* shard;
    std::string name;
    Span outputs;
  };
  std::vector<Source> sources;
  Index outputs = 0;
  for (const LinearPart& part : parts) {
    const std::string name = part.module + ".weight";
    sources.push_back({shard_with(name, part.outputs, inputs), name, {outputs, outputs + part.outputs}});
    outputs += part.outputs;
  }
  TokenMatrix<> biases(1, bias && !is_dry_run() ? outputs : 0);
  for (std::size_t i = 0; bias && i < parts.size(); ++i) {
    const TokenMatrix<> own = matrix(parts[i].module + ".bias", 1, parts[i].outputs);
    if (!is_dry_run()) biases.middleCols(sources[i].outputs.begin, parts[i].outputs) = own;
  }
  if (is_dry_run()) return {};

  const Type stored = sources.back().shard->type_of(sources.back().name);
  if (!type_) type_ = stored == Type::kBf16 ? Type::kBf16 : Type::kF32;
  if (!options.type) options.type = type();
  if (bias) options.bias = {biases, 1};
  const auto read = [&](Span wanted, View rows) {
    for (const auto& [shard, name, own] : sources) {
      const Span shared = clamp(own, wanted);
      if (shared.empty()) continue;
      shard->read_rows(name, shared.begin - own.begin, rows.tokens(moved(shared, -wanted.begin)));
    }
  };
  Linear packed(cpu_, {.outputs = outputs, .inputs = inputs, .type = stored, .read = read}, options);
  packed_bytes_ += packed.bytes();
  return packed;
}

}  // namespace polyrope::vlm
