#include "vlm/layers/weights.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <cctype>

#include "base/arithmetic.h"
#include "base/json_file.h"
#include "base/require.h"

namespace polyrope::vlm {

bool is_plain_name(std::string_view name) {
  const auto plain = [](unsigned char c) { return std::isalnum(c) != 0 || c == '-' || c == '_' || c == '.'; };
  return !name.empty() && name[0] != '.' && std::all_of(name.begin(), name.end(), plain);
}

std::set<std::string> shard_names(const std::filesystem::path& folder) {
  if (exists(folder / kSingleShard) || !exists(folder / kShardIndex)) return {kSingleShard};
  return read_json(folder / kShardIndex, [](const nlohmann::json& index) {
    std::set<std::string> names;
    for (const nlohmann::json& shard : index.at("weight_map")) names.insert(shard.get<std::string>());
    for (const std::string& name : names)
      require(is_plain_name(name), "the shard {} is not a plain file name", name);
    return names;
  });
}

Weights::Weights(const std::filesystem::path& folder, Context& cpu, std::optional<Type> type,
                 Progress progress)
    : folder_(folder), cpu_(cpu), type_(type), progress_(std::move(progress)) {
  for (const std::string& name : shard_names(folder)) {
    require(exists(folder / name), "{}: the weights file {} is missing", folder.string(), name);
    const Safetensors shard(folder / name);
    for (const std::string& tensor : shard.names()) shard_of_.emplace(tensor, shard);
  }
}

std::string Weights::prefix_of(const std::string& name, const std::vector<std::string>& prefixes) const {
  for (const std::string& prefix : prefixes) {
    if (contains(prefix + name)) return prefix;
  }
  fail("{}: there is no tensor {} under any of {}", folder_.string(), name, prefixes);
}

ConstView Weights::checked(const std::string& name, Index rows, Index columns) const {
  require(contains(name), "{}: there is no tensor {}", folder_.string(), name);
  const Safetensors& shard = shard_of_.at(name);
  const ConstView view = shard.matrix(name);
  require(view.tokens() == rows && view.channels() == columns,
          "{}: tensor {} has the shape {}, but config.json implies {} x {}", shard.file().string(), name,
          shard.at(name).shape, rows, columns);
  return view;
}

void Weights::release(const std::string& name) {
  shard_of_.at(name).release(name);
  if (progress_) progress_("loading weights", released_++, std::ssize(shard_of_));
}

void Weights::finish() const {
  if (progress_) progress_("loading weights", std::ssize(shard_of_), std::ssize(shard_of_));
}

void Weights::move_to(View to, const std::string& name) {
  constexpr Index kRowsAtOnce = 64;
  const ConstView from = checked(name, to.tokens(), to.channels());
  cpu_.for_each(divide_up(to.tokens(), kRowsAtOnce), [&](Index task) {
    const Span rows = piece({0, to.tokens()}, kRowsAtOnce, task);
    copy(from.tokens(rows), to.tokens(rows));
  });
  release(name);
}

TokenMatrix<> Weights::matrix(const std::string& name, Index rows, Index columns) {
  checked(name, rows, columns);  // before memory is taken on the config's word
  TokenMatrix<> values(rows, columns);
  move_to({values, 1}, name);
  return values;
}

Linear Weights::linear(const std::vector<Projection>& parts, Index inputs, bool bias) {
  std::vector<Span> outputs;
  ConstView stored;
  for (const Projection& part : parts) {
    stored = checked(part.module + ".weight", part.outputs, inputs);
    const Index begin = outputs.empty() ? 0 : outputs.back().end;
    outputs.push_back({begin, begin + part.outputs});
  }
  const Index total = outputs.back().end;
  if (!type_) type_ = stored.type() == Type::kBf16 ? Type::kBf16 : Type::kF32;

  LinearOptions options{.type = type_};
  TokenMatrix<> biases(1, total);
  if (bias) {
    for (std::size_t i = 0; i < parts.size(); ++i)
      move_to(View(biases, 1).channels(outputs[i]), parts[i].module + ".bias");
    options.bias = {biases, 1};
  }

  if (parts.size() > 1) {
    const View stacked(stacking_.reserve(total * inputs * size_of(stored.type())), stored.type(),
                       {total, 1, inputs});
    for (std::size_t i = 0; i < parts.size(); ++i)
      move_to(stacked.tokens(outputs[i]), parts[i].module + ".weight");
    stored = stacked;
  }
  Linear packed(cpu_, stored, options);
  if (parts.size() == 1) release(parts[0].module + ".weight");
  packed_bytes_ += packed.bytes();
  return packed;
}

}  // namespace polyrope::vlm
