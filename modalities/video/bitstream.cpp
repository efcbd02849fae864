#include "video/bitstream.h"

#include <algorithm>
#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

namespace polyrope {
namespace {

using NalUnits = std::vector<std::string_view>;

constexpr std::string_view kStartCode{"\0\0\1", 3};

int byte_at(std::string_view bytes, std::size_t at) {
  return at < bytes.size() ? static_cast<std::uint8_t>(bytes[at]) : 0;
}

std::string_view bytes_of(const std::uint8_t* data, int size) {
  return {reinterpret_cast<const char*>(data), static_cast<std::size_t>(size)};
}

/// The size of the length before each NAL unit, from an avcC or hvcC record. 0: start codes separate them.
int nal_length_size(const AVCodecParameters& codec) {
  const std::string_view record = bytes_of(codec.extradata, codec.extradata_size);
  if (byte_at(record, 0) != 1) return 0;
  return (byte_at(record, codec.codec_id == AV_CODEC_ID_H264 ? 4 : 21) & 3) + 1;
}

/// Nothing if a length is zero or runs past the packet.
std::optional<NalUnits> split_by_lengths(std::string_view bytes, int length_size) {
  NalUnits units;
  while (bytes.size() > 4) {  // decoders ignore a shorter rest
    std::size_t length = 0;
    for (int at = 0; at < length_size; ++at) length = length << 8 | byte_at(bytes, at);
    bytes.remove_prefix(length_size);
    if (length == 0 || length > bytes.size()) return std::nullopt;
    units.push_back(bytes.substr(0, length));
    bytes.remove_prefix(length);
  }
  return units;
}

/// Annex B. Only a unit's start is of use, so each runs to the end of the packet.
NalUnits split_by_start_codes(std::string_view bytes) {
  NalUnits units;
  for (std::size_t at = bytes.find(kStartCode); at != std::string_view::npos; at = bytes.find(kStartCode)) {
    bytes.remove_prefix(at + kStartCode.size());
    units.push_back(bytes);
  }
  return units;
}

/// ITU-T H.264, table 7-1. With intra refresh, containers flag P frames as key frames, but they are not
/// exact.
void read_h264_headers(const NalUnits& units, PacketTraits& traits) {
  constexpr int kSlice = 1, kIdrSlice = 5, kSps = 7, kPps = 8;
  bool slices = false, reference = false, intra = false;
  for (const std::string_view unit : units) {
    const int type = byte_at(unit, 0) & 0x1F, slice_header = byte_at(unit, 1);
    traits.parameter_sets |= type == kSps || type == kPps;
    if (type < kSlice || type > kIdrSlice) continue;
    slices = true;
    reference |= (byte_at(unit, 0) & 0x60) != 0;  // nal_ref_idc
    // In Exp-Golomb codes: first_mb_in_slice is 0, and slice_type is 7 or 2.
    intra |= type == kIdrSlice || slice_header == 0b1'0001000 || slice_header >> 4 == 0b1'011;
  }
  traits.key_frame &= intra;
  traits.non_reference = slices && !reference;
}

/// ITU-T H.265, table 7-1.
void read_hevc_headers(const NalUnits& units, PacketTraits& traits) {
  constexpr int kFirstIrap = 16, kLastIrap = 23, kVps = 32, kPps = 34;
  bool slices = false, reference = false, irap = false;
  for (const std::string_view unit : units) {
    const int type = byte_at(unit, 0) >> 1 & 0x3F;
    traits.parameter_sets |= type >= kVps && type <= kPps;
    if (type >= kVps) continue;
    slices = true;
    reference |= type >= kFirstIrap || type % 2 == 1;
    irap |= type >= kFirstIrap && type <= kLastIrap;
    traits.temporal_layer = (byte_at(unit, 1) & 7) - 1;
  }
  traits.key_frame &= irap;
  traits.non_reference = slices && !reference;
}

}  // namespace

PacketTraits packet_traits(const AVPacket& packet, const AVCodecParameters& codec) {
  const std::string_view bytes = bytes_of(packet.data, packet.size);
  // Uncompressed, zeros are a black frame.
  const AVCodecDescriptor* kind = avcodec_descriptor_get(codec.codec_id);
  const bool compressed = kind != nullptr && (kind->props & AV_CODEC_PROP_LOSSY) != 0;
  if (compressed && bytes.find_first_not_of('\0') == std::string_view::npos) return {.broken = true};

  PacketTraits traits{
      .key_frame = (packet.flags & AV_PKT_FLAG_KEY) != 0,
      .parameter_sets = av_packet_get_side_data(&packet, AV_PKT_DATA_NEW_EXTRADATA, nullptr) != nullptr ||
                        av_packet_get_side_data(&packet, AV_PKT_DATA_PALETTE, nullptr) != nullptr};
  traits.invisible = codec.codec_id == AV_CODEC_ID_VP8 && (byte_at(bytes, 0) & 0x10) == 0;  // show_frame
  if (!has_nal_units(codec)) return traits;

  const int length_size = nal_length_size(codec);
  std::optional<NalUnits> units = length_size > 0 ? split_by_lengths(bytes, length_size) : std::nullopt;
  if (!units && (length_size == 0 || bytes.substr(0, 4).ends_with(kStartCode))) {
    units = split_by_start_codes(bytes);
  }
  if (!units) return {.broken = true};
  (codec.codec_id == AV_CODEC_ID_H264 ? read_h264_headers : read_hevc_headers)(*units, traits);
  return traits;
}

}  // namespace polyrope
