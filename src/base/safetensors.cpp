// The format: 8 bytes that give the header's length, a JSON header, then the tensors' bytes back to back.

#include "polyrope/safetensors.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <bit>
#include <cstdint>
#include <mutex>
#include <nlohmann/json.hpp>
#include <numeric>
#include <ostream>

#include "base/json_file.h"
#include "base/mapped_file.h"
#include "base/naming_file.h"
#include "base/require.h"
#include "base/safetensors_header.h"
#include "polyrope/atomic_file.h"

namespace polyrope {
namespace {

static_assert(std::endian::native == std::endian::little, "safetensors files are little-endian");

using Json = nlohmann::json;
using Tensors = std::map<std::string, StoredTensor>;

/// The format's own limit.
constexpr std::uint64_t kMaxHeaderBytes = 100'000'000;
constexpr std::string_view kMetadataKey = "__metadata__";

/// In the order of Type.
constexpr std::string_view kViewDtypes[] = {"F32", "BF16", "F16"};

/// A tensor as the header describes it. `begin` counts bytes from the header's end.
struct HeaderEntry {
  std::string dtype;
  std::vector<Index> shape;
  Index begin = 0;
  Index bytes = 0;
};

struct Header {
  std::map<std::string, HeaderEntry> entries;
  Metadata metadata;
  Index data_bytes = 0;
};

/// 0 for a type that is unknown here, such as one of 4 bits.
Index element_bytes(const std::string& dtype) {
  constexpr std::pair<std::string_view, Index> kSizes[] = {
      {"F64", 8},  {"I64", 8}, {"U64", 8},     {"C64", 8},     {"F32", 4},    {"I32", 4},
      {"U32", 4},  {"F16", 2}, {"BF16", 2},    {"I16", 2},     {"U16", 2},    {"I8", 1},
      {"BOOL", 1}, {"U8", 1},  {"F8_E4M3", 1}, {"F8_E5M2", 1}, {"F8_E8M0", 1}};
  for (const auto& [name, size] : kSizes) {
    if (name == dtype) return size;
  }
  return 0;
}

void require_consistent(const std::string& name, const HeaderEntry& tensor) {
  Index extent = element_bytes(tensor.dtype);  // the size if no dimension were 0
  require(extent > 0, "the dtype '{}' is not supported", tensor.dtype);
  for (const Index size : tensor.shape) {
    require(size >= 0 && !__builtin_mul_overflow(extent, std::max<Index>(size, 1), &extent),
            "tensor '{}' has the impossible shape {}", name, tensor.shape);
  }
  const Index needed = std::ranges::contains(tensor.shape, 0) ? 0 : extent;
  require(needed == tensor.bytes, "tensor '{}' has {} bytes, but {} of shape {} needs {}", name, tensor.bytes,
          tensor.dtype, tensor.shape, needed);
}

std::vector<Index> read_counts(const std::string& name, const Json& entry, const char* field) {
  const auto is_count = [](const Json& value) {
    return value.is_number_unsigned() && value.get<Index>() >= 0;
  };
  const auto list = entry.find(field);
  require(list != entry.end() && list->is_array() && std::all_of(list->begin(), list->end(), is_count),
          "the {} of tensor '{}' must be a list of whole numbers from 0", field, name);
  return list->get<std::vector<Index>>();
}

HeaderEntry read_entry(const std::string& name, const Json& entry, Index data_bytes) {
  require(entry.contains("dtype") && entry["dtype"].is_string(), "tensor '{}' has no dtype", name);
  const std::vector<Index> offsets = read_counts(name, entry, "data_offsets");
  require(offsets.size() == 2 && offsets[0] <= offsets[1],
          "the data_offsets of tensor '{}' are {}, but must be [begin, end]", name, offsets);
  require(offsets[1] <= data_bytes, "the file is cut short: tensor '{}' ends at byte {} of {}", name,
          offsets[1], data_bytes);
  HeaderEntry tensor{.dtype = entry["dtype"],
                     .shape = read_counts(name, entry, "shape"),
                     .begin = offsets[0],
                     .bytes = offsets[1] - offsets[0]};
  // A tensor of an unknown type is refused only when its values are asked for.
  if (element_bytes(tensor.dtype) > 0) require_consistent(name, tensor);
  return tensor;
}

/// The format allows no overlap, gap or trailing byte.
void require_tiling(const Header& header) {
  std::vector<std::pair<Index, Index>> runs;
  runs.reserve(header.entries.size());
  for (const auto& [name, tensor] : header.entries) runs.emplace_back(tensor.begin, tensor.bytes);
  std::ranges::sort(runs);
  Index end = 0;
  for (const auto& [begin, size] : runs) {
    require(begin == end, "tensors overlap or leave a gap: one ends at byte {}, the next begins at {}", end,
            begin);
    end += size;
  }
  require(end == header.data_bytes, "{} bytes follow the last tensor", header.data_bytes - end);
}

Header parse_header(std::string_view text, Index data_bytes) {
  const Json json = parse_json(text, kMaxHeaderBytes);
  require(json.is_object(), "the header must be a JSON object, not {}", json.type_name());

  Header header{.data_bytes = data_bytes};
  for (const auto& [name, entry] : json.items()) {
    if (name != kMetadataKey) {
      header.entries.emplace(name, read_entry(name, entry, data_bytes));
    } else if (!entry.is_null()) {
      const auto is_text = [](const Json& value) { return value.is_string(); };
      require(entry.is_object() && std::all_of(entry.begin(), entry.end(), is_text),
              "{} must map strings to strings", name);
      entry.get_to(header.metadata);
    }
  }
  require_tiling(header);
  return header;
}

Header read_header(const MappedFile& mapped) {
  std::span<const std::byte> file = mapped.bytes();
  std::uint64_t length = 0;
  require(file.size() >= sizeof length, "the file is cut short: it has {} bytes", file.size());
  mapped.read(0, std::as_writable_bytes(std::span(&length, 1)));
  file = file.subspan(sizeof length);
  require(length <= kMaxHeaderBytes,
          "this is not a safetensors file: its header would take {} bytes, and the limit is {}", length,
          kMaxHeaderBytes);
  require(length <= file.size(), "the file is cut short: it has {} of its header's {} bytes", file.size(),
          length);

  std::string text(length, ' ');
  mapped.read(sizeof length, std::as_writable_bytes(std::span(text)));
  return parse_header(text, static_cast<Index>(file.size() - length));
}

Type view_type(const std::string& name, const std::string& dtype) {
  const auto* found = std::ranges::find(kViewDtypes, dtype);
  require(found != std::end(kViewDtypes), "tensor '{}' is {}, but must be F32, BF16 or F16", name, dtype);
  return static_cast<Type>(found - kViewDtypes);
}

Shape as_matrix(const std::string& name, const std::string& dtype, std::vector<Index> shape) {
  view_type(name, dtype);  // only a known type's shape has been checked
  if (shape.size() < 2) shape.insert(shape.begin(), 1);
  return {shape[0], 1, std::accumulate(shape.begin() + 1, shape.end(), Index{1}, std::multiplies<>())};
}

TensorShapes shapes_in(const Header& header) {
  TensorShapes shapes;
  for (const auto& [name, entry] : header.entries) {
    try {
      shapes.emplace(name, as_matrix(name, entry.dtype, entry.shape));
    } catch (const Error& error) {
      shapes.emplace(name, std::unexpected(error.what()));
    }
  }
  return shapes;
}

template <class Number>
std::vector<double> to_doubles(std::span<const std::byte> bytes) {
  return {std::from_range,
          std::span(reinterpret_cast<const Number*>(bytes.data()), bytes.size() / sizeof(Number))};
}

}  // namespace

TensorShapes parse_tensor_shapes(std::string_view header, Index data_bytes) {
  return shapes_in(parse_header(header, data_bytes));
}

TensorShapes read_tensor_shapes(const std::filesystem::path& file) {
  const MappedFile mapped(file);
  return naming_file(file, [&] { return shapes_in(read_header(mapped)); });
}

struct Safetensors::Mapping {
  explicit Mapping(const std::filesystem::path& path) : file(path), mapped(path) {}

  const StoredTensor& find(const std::string& name) const {
    const auto found = tensors.find(name);
    require(found != tensors.end(), "{}: there is no tensor '{}'", file.string(), name);
    return found->second;
  }

  std::filesystem::path file;
  MappedFile mapped;
  Tensors tensors;
  Metadata metadata;

  /// Early writers did not pad the header. Their tensors are copied when they are first asked for.
  std::map<std::string, std::vector<std::byte>> realigned;
  std::mutex realigned_mutex;
};

Safetensors::Safetensors(const std::filesystem::path& file) : mapping_(std::make_shared<Mapping>(file)) {
  Header header = naming_file(file, [&] { return read_header(mapping_->mapped); });
  const auto data = mapping_->mapped.bytes().last(header.data_bytes);
  for (const auto& [name, entry] : header.entries)
    mapping_->tensors[name] = {entry.dtype, entry.shape, data.subspan(entry.begin, entry.bytes)};
  mapping_->metadata = std::move(header.metadata);
}

const std::filesystem::path& Safetensors::file() const { return mapping_->file; }

const Metadata& Safetensors::metadata() const { return mapping_->metadata; }

std::vector<std::string> Safetensors::names() const {
  std::vector<std::string> names;
  for (const auto& [name, tensor] : mapping_->tensors) names.push_back(name);
  return names;
}

bool Safetensors::contains(const std::string& name) const { return mapping_->tensors.contains(name); }

StoredTensor Safetensors::at(const std::string& name) const {
  StoredTensor tensor = mapping_->find(name);
  const Index alignment = std::max<Index>(element_bytes(tensor.dtype), 1);
  if (reinterpret_cast<std::uintptr_t>(tensor.bytes.data()) % alignment != 0) {
    const std::lock_guard lock(mapping_->realigned_mutex);
    const auto copy = mapping_->realigned.try_emplace(name, tensor.bytes.begin(), tensor.bytes.end()).first;
    mapping_->mapped.release(tensor.bytes);
    tensor.bytes = copy->second;
  }
  return tensor;
}

ConstView Safetensors::view(const std::string& name) const {
  const Type type = type_of(name);
  const auto [dtype, shape, bytes] = at(name);
  require(shape.size() == 3, "{}: tensor '{}' has the shape {}, but must be [token, head, channel]",
          file().string(), name, shape);
  return {bytes.data(), type, {shape[0], shape[1], shape[2]}};
}

ConstView Safetensors::matrix(const std::string& name) const {
  const Shape shape = matrix_shape(name);
  return {at(name).bytes.data(), type_of(name), shape};
}

Type Safetensors::type_of(const std::string& name) const {
  const StoredTensor& tensor = mapping_->find(name);
  return naming_file(file(), [&] { return view_type(name, tensor.dtype); });
}

Shape Safetensors::matrix_shape(const std::string& name) const {
  const StoredTensor& tensor = mapping_->find(name);
  return naming_file(file(), [&] { return as_matrix(name, tensor.dtype, tensor.shape); });
}

void Safetensors::read_rows(const std::string& name, Index first, View to) const {
  const Shape shape = matrix_shape(name);
  require(
      first >= 0 && first <= shape.tokens - to.tokens() && to.heads() == 1 && to.channels() == shape.channels,
      "{}: tensor '{}' is {} x {}, so its rows from {} cannot fill a view of [{}, {}, {}]", file().string(),
      name, shape.tokens, shape.channels, first, to.tokens(), to.heads(), to.channels());
  const Type type = type_of(name);
  const Index row_bytes = shape.channels * size_of(type);
  const Index offset =
      mapping_->find(name).bytes.data() - mapping_->mapped.bytes().data() + first * row_bytes;
  const auto read_into = [&](void* memory) {
    const std::span bytes(static_cast<std::byte*>(memory), to.tokens() * row_bytes);
    naming_file(file(), [&] { mapping_->mapped.read(offset, bytes); });
  };
  if (to.type() == type && to.strides().token == shape.channels) return read_into(to.data());
  std::vector<std::byte> unconverted(to.tokens() * row_bytes);
  read_into(unconverted.data());
  copy(ConstView(unconverted.data(), type, to.shape()), to);
}

std::vector<double> Safetensors::numbers(const std::string& name) const {
  const auto [dtype, shape, bytes] = at(name);
  if (dtype == "F64") return to_doubles<double>(bytes);
  if (dtype == "F32") return to_doubles<float>(bytes);
  if (dtype == "I64") return to_doubles<std::int64_t>(bytes);
  if (dtype == "I32") return to_doubles<std::int32_t>(bytes);
  fail("{}: tensor '{}' is {}, but must be F64, F32, I64 or I32", file().string(), name, dtype);
}

void Safetensors::release(const std::string& name) const {
  mapping_->mapped.release(mapping_->find(name).bytes);
  const std::lock_guard lock(mapping_->realigned_mutex);
  mapping_->realigned.erase(name);
}

StoredTensor stored(ConstView view) {
  const Strides dense = Strides::token_major(view.shape());
  require((view.tokens() <= 1 || view.strides().token == dense.token) &&
              (view.heads() <= 1 || view.strides().head == dense.head),
          "a view with the strides [{}, {}] cannot be stored: copy() it to one with [{}, {}]",
          view.strides().token, view.strides().head, dense.token, dense.head);
  const auto size = static_cast<std::size_t>(view.tokens() * dense.token * size_of(view.type()));
  return {.dtype = std::string(kViewDtypes[std::to_underlying(view.type())]),
          .shape = {view.tokens(), view.heads(), view.channels()},
          .bytes = {static_cast<const std::byte*>(view.data()), size}};
}

void write_safetensors(const std::filesystem::path& file, const Tensors& tensors, const Metadata& metadata) {
  std::vector<const Tensors::value_type*> order;
  for (const auto& entry : tensors) {
    require(entry.first != kMetadataKey, "a tensor cannot be named {}", kMetadataKey);
    const auto& [dtype, shape, bytes] = entry.second;
    require_consistent(entry.first, {.dtype = dtype, .shape = shape, .bytes = std::ssize(bytes)});
    order.push_back(&entry);
  }
  // With the widest elements first and the header padded, every tensor is aligned.
  std::ranges::stable_sort(order, std::greater<>(),
                           [](const auto* entry) { return element_bytes(entry->second.dtype); });

  Json header = Json::object();
  if (!metadata.empty()) header[kMetadataKey] = metadata;
  std::size_t offset = 0;
  for (const auto* entry : order) {
    const auto& [dtype, shape, bytes] = entry->second;
    header[entry->first] = {
        {"dtype", dtype}, {"shape", shape}, {"data_offsets", {offset, offset + bytes.size()}}};
    offset += bytes.size();
  }
  std::string text;
  try {
    text = header.dump();
  } catch (const Json::type_error&) {
    fail("cannot write {}: names and metadata must be UTF-8", file.string());
  }
  const std::uint64_t length = (text.size() + 7) / 8 * 8;
  require(length <= kMaxHeaderBytes, "cannot write {}: its header takes {} bytes, and the limit is {}",
          file.string(), length, kMaxHeaderBytes);
  text.resize(length, ' ');

  write_atomically(file, [&](std::ostream& out) {
    out.write(reinterpret_cast<const char*>(&length), sizeof length) << text;
    for (const auto* entry : order) {
      out.write(reinterpret_cast<const char*>(entry->second.bytes.data()), std::ssize(entry->second.bytes));
    }
  });
}

}  // namespace polyrope
