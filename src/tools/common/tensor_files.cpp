#include "tools/common/tensor_files.h"

#include <fmt/ranges.h>

#include <cmath>

#include "base/require.h"

namespace polyrope::cli {
namespace {

Coordinates read_positions(const Safetensors& file, const std::vector<std::string>& axes) {
  const std::vector<double> values = file.numbers("positions");
  std::vector<Index> shape = file.at("positions").shape;
  if (shape.size() == 1 && axes.size() == 1) shape.push_back(1);
  require(shape.size() == 2 && shape[1] == std::ssize(axes),
          "{}: 'positions' has the shape {}, but must be [token, {}] for the axes {}", file.file().string(),
          shape, axes.size(), fmt::join(axes, ", "));
  if (const auto odd = std::ranges::find_if_not(values, [](double x) { return std::isfinite(x); });
      odd != values.end()) {
    fail("{}: 'positions' must be finite, but token {} has {}", file.file().string(),
         (odd - values.begin()) / shape[1], *odd);
  }
  return CoordinatesView(values.data(), shape[0], shape[1]);
}

}  // namespace

void FileFlags::add_to(CLI::App& command, const std::string& in_help, const std::string& out_help) {
  model.add_to(command);
  add_threads_option(command, context);
  add_json_flag(command, json);
  command.add_option("IN", in, in_help)->required();
  command.add_option("OUT", out, out_help)->required();
}

void FileFlags::write(const std::map<std::string, StoredTensor>& tensors) const {
  write_safetensors(out, tensors);
  Json summary = {{"file", out}};
  for (const auto& [name, tensor] : tensors) {
    summary["tensors"][name] = {{"dtype", tensor.dtype}, {"shape", tensor.shape}};
    if (!json) fmt::print("wrote {} as {} {} to {}\n", name, tensor.dtype, tensor.shape, printable(out));
  }
  if (json) fmt::print("{}\n", to_text(summary));
}

TokenMatrix<> as_floats(ConstView tensor) {
  TokenMatrix<> values(tensor.tokens(), tensor.heads() * tensor.channels());
  copy(tensor, {values.data(), tensor.shape()});
  return values;
}

void require_finite(const Safetensors& file, const std::string& name) {
  const ConstView tensor = file.view(name);
  for (Index token = 0; token < tensor.tokens(); ++token) {
    require(as_floats(tensor.tokens({token, token + 1})).allFinite(),
            "{}: '{}' must be finite, but token {} has a NaN or an infinity", file.file().string(), name,
            token);
  }
}

TensorInput::TensorInput(const ModelFlags& model, const std::string& name)
    : convention(model.load_for_angles()),
      file(name),
      positions(read_positions(file, convention.axes())),
      table{.layer = model.layer, .length = positions.size() > 0 ? positions.maxCoeff() + 1 : 0} {}

ConstView TensorInput::rotatable(const std::string& name, bool may_be_fewer) const {
  const ConstView x = file.view(name);
  require(may_be_fewer ? x.tokens() <= positions.rows() : x.tokens() == positions.rows(),
          "{}: '{}' has {} tokens, but 'positions' has {}", file.file().string(), name, x.tokens(),
          positions.rows());
  const int head_dim = convention.table(table).head_dim;
  require(x.channels() == head_dim, "{}: '{}' has {} channels, but the model's heads have {}",
          file.file().string(), name, x.channels(), head_dim);
  return x;
}

Angles TensorInput::angles(Span slots) const {
  return convention.angles(positions.middleRows(slots.begin, slots.size()), table);
}

}  // namespace polyrope::cli
