#include "image/formats/heif_references.h"

#include <algorithm>
#include <map>

#include "image/formats/heif_boxes.h"

namespace polyrope::image_formats {
namespace {

constexpr Index kBoxHeaderBytes = 8;

std::string big_endian_bytes(Index value, Index size) {
  std::string bytes;
  while (size-- > 0) bytes += static_cast<char>(value >> 8 * size);
  return bytes;
}

std::string box_bytes(std::string_view type, std::string_view body) {
  return big_endian_bytes(kBoxHeaderBytes + std::ssize(body), 4).append(type).append(body);
}

/// Each item's type, such as "grid", by its id. The widths of the fields depend on each box's version.
std::map<Index, std::string_view> item_types(std::string_view iinf) {
  std::map<Index, std::string_view> types;
  for (const HeifBox& entry : boxes_in(iinf, big_endian(iinf, 0, 1) == 0 ? 6 : 8)) {
    const Index version = big_endian(entry.body, 0, 1), id_bytes = version < 3 ? 2 : 4;
    if (version >= 2) types[big_endian(entry.body, 4, id_bytes)] = bytes_at(entry.body, 6 + id_bytes, 4);
  }
  return types;
}

}  // namespace

std::set<Index> simplify_references(std::string& file) {
  const std::vector<HeifBox> meta = meta_boxes(file);
  const auto iref = std::ranges::find(meta, "iref", &HeifBox::type);
  if (iref == meta.end()) return {};
  auto types = item_types(find_box(meta, "iinf").body);
  const Index id_bytes = big_endian(iref->body, 0, 1) == 0 ? 2 : 4;

  std::set<Index> parts;
  std::string kept(bytes_at(iref->body, 0, 4));  // the version and flags
  // A reference is an item, a count, and the items that it refers to.
  for (const HeifBox& reference : boxes_in(iref->body, 4)) {
    const Index from = big_endian(reference.body, 0, id_bytes);
    const bool from_tone_map = types[from] == "tmap";
    if (reference.type == "thmb" || reference.type == "auxl") parts.insert(from);
    std::string targets;
    for (Index i = 0, count = big_endian(reference.body, id_bytes, 2); i < count; ++i) {
      const Index to = big_endian(reference.body, id_bytes + 2 + i * id_bytes, id_bytes);
      // A tone map is derived from the image and then its gain map.
      if (reference.type == "dimg" && (types[from] == "grid" || (from_tone_map && i > 0))) parts.insert(to);
      if (types[to] != "tmap") targets += big_endian_bytes(to, id_bytes);
    }
    if (from_tone_map || reference.type == "cdsc" || targets.empty()) continue;
    kept += box_bytes(reference.type, big_endian_bytes(from, id_bytes) +
                                          big_endian_bytes(std::ssize(targets) / id_bytes, 2) + targets);
  }

  // A `free` box fills the rest, because the file locates its pixels by their offsets.
  const Index spare = std::ssize(iref->whole) - std::ssize(kept) - 2 * kBoxHeaderBytes;
  if (spare >= 0) {
    std::ranges::copy(box_bytes("iref", kept) + box_bytes("free", std::string(spare, '\0')),
                      file.begin() + (iref->whole.data() - file.data()));
  }
  return parts;
}

}  // namespace polyrope::image_formats
