#pragma once

#include <vector>

#include "polyrope/video.h"
#include "video/bitstream.h"
#include "video/demuxer.h"
#include "video/timeline.h"

namespace polyrope {

/// The most frames by which decoding order and display order differ: the limit of H.264 and HEVC.
constexpr Index kMaxReordering = 16;

/// What one pass over a stream's packets tells. Only the first frame is decoded. A packet's number counts in
/// decoding order, and a frame's in display order.
struct PacketIndex {
  struct Entry : PacketTraits {
    /// Its presentation time, or its decoding time if the stream has none.
    double seconds = 0;
    /// -1 if it is not shown: it is broken or invisible, precedes the first key frame, or an edit list cuts
    /// it.
    Index frame = -1;
    /// No frame needs it, so it is decoded only if it is wanted itself.
    bool skippable = false;
  };

  /// Throws if no frame can be decoded.
  PacketIndex(Demuxer& demuxer, DecodeGuard& guard);

  std::vector<Entry> packets;
  /// Each frame's packet.
  std::vector<Index> packet_of;
  Timeline timeline;
  VideoDamage damage;
  libav::Frame first_frame;

  /// The most frames that are stored before some frame but shown after it.
  int reordering = 0;
  /// Raw streams and AVI have no presentation times. If they have B-frames too, only the decoder knows the
  /// display order. Then packet n stands for the frame that packet n + `decoder_delay` pushes out.
  bool order_known = true;
  Index decoder_delay = 0;
  /// The two fields of a frame may have a packet each.
  bool interlaced = false;
  /// If so, a packet that gives no frame is damaged. Otherwise it may be a second field, or say that the
  /// frame before it stays.
  bool frame_in_each_packet = false;
};

}  // namespace polyrope
