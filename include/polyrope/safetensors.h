#pragma once

#include <cstddef>
#include <filesystem>
#include <map>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "polyrope/view.h"

namespace polyrope {

/// A borrowed, contiguous, row-major tensor as a safetensors file holds it.
struct StoredTensor {
  /// As the format spells it: "F32", "BF16", "F16", "F64", "I64", "U8", ...
  std::string dtype;
  std::vector<Index> shape;
  std::span<const std::byte> bytes;
};

using Metadata = std::map<std::string, std::string>;

/// A memory-mapped safetensors file, shareable between threads. Opening reads and checks the header alone.
/// Every error names the file. What the accessors return lives as long as this object or a copy of it.
class Safetensors {
 public:
  explicit Safetensors(const std::filesystem::path& file);

  const std::filesystem::path& file() const;
  const Metadata& metadata() const;
  /// In alphabetical order.
  std::vector<std::string> names() const;
  bool contains(const std::string& name) const;

  /// The bytes are aligned for their type, also where the file's are not, unless the type is unknown here.
  StoredTensor at(const std::string& name) const;
  /// An F32, BF16 or F16 tensor of shape [token, head, channel].
  ConstView view(const std::string& name) const;
  /// An F32, BF16 or F16 tensor with one head, as Linear takes its weights: the first dimension counts tokens
  /// and the others together count channels. A vector is one token.
  ConstView matrix(const std::string& name) const;
  /// A copy of an F64, F32, I64 or I32 tensor.
  std::vector<double> numbers(const std::string& name) const;

  /// The type and the shape of matrix(name), from the header alone.
  Type type_of(const std::string& name) const;
  Shape matrix_shape(const std::string& name) const;
  /// Fills `to`, in its own type, with the rows of matrix(name) from `first` on. It reads the file and not
  /// the mapping, so a file that another program cuts short gives an Error, where a view of it would raise
  /// SIGBUS.
  void read_rows(const std::string& name, Index first, View to) const;

  /// Gives a tensor's memory back once it has been copied, so that loading a checkpoint does not hold it
  /// twice. Earlier views of it end here; asking for it again reads it again.
  void release(const std::string& name) const;

 private:
  struct Mapping;
  std::shared_ptr<Mapping> mapping_;
};

/// Describes a token-major view without gaps, for write_safetensors().
StoredTensor stored(ConstView view);

/// Replaces `file` atomically.
void write_safetensors(const std::filesystem::path& file, const std::map<std::string, StoredTensor>& tensors,
                       const Metadata& metadata = {});

}  // namespace polyrope
