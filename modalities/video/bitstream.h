#pragma once

#include "video/libav.h"

namespace polyrope {

/// What a packet's first bytes tell about it, without decoding.
struct PacketTraits {
  /// Its bytes cannot be a frame: they are all zero, or the lengths of its NAL units do not add up.
  bool broken = false;
  /// Decoding can start here, and gives this frame and all that are shown after it exactly.
  bool key_frame = false;
  /// It is only there to predict from, as VP8's alternate reference frames are.
  bool invisible = false;
  /// No other frame of its temporal layer, or of a lower one, is predicted from it.
  bool non_reference = false;
  int temporal_layer = 0;
  /// It carries parameter sets, which later frames may need even if they are not predicted from it.
  bool parameter_sets = false;
};

inline bool has_nal_units(const AVCodecParameters& codec) {
  return codec.codec_id == AV_CODEC_ID_H264 || codec.codec_id == AV_CODEC_ID_HEVC;
}

/// Reads the NAL unit headers of H.264 and HEVC. For most other codecs it relies on the container's flags.
PacketTraits packet_traits(const AVPacket& packet, const AVCodecParameters& codec);

}  // namespace polyrope
