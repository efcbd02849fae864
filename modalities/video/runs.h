// A run is the stretch of packets from a key frame to the last wanted frame that depends on it. Runs need
// nothing from each other, so they are decoded side by side, and the packets between them never.

#pragma once

#include <functional>
#include <opencv2/core/mat.hpp>
#include <span>
#include <vector>

#include "video/packet_index.h"

namespace polyrope {

struct FrameRun {
  /// The wanted frames, in rising order, each once.
  std::vector<Index> frames;
  /// The numbers of the packets to decode, in rising order.
  std::vector<Index> packets;
  /// The key frame's packet. Any packet before it is there only for its parameter sets.
  Index start = 0;
  /// One of its packets was left out because it is broken.
  bool has_loss = false;
};

/// `frames` never falls, but may repeat.
std::vector<FrameRun> plan_runs(const PacketIndex& index, std::span<const Index> frames);

struct DecodedRun {
  /// One for each wanted frame. One that does not decode is replaced by the frame before it, as a player
  /// leaves that on the screen. They are empty if the run gave no frame at all.
  std::vector<cv::Mat> pixels;
  /// How many of them were replaced, or follow an error that the decoder concealed.
  Index damaged_frames = 0;
};

/// `packets` has one for each of `run.packets`. The result does not depend on `threads`.
DecodedRun decode_run(const FrameRun& run, std::span<const libav::Packet> packets, const PacketIndex& index,
                      const AVCodecParameters& codec, int threads, DecodeGuard& guard,
                      const std::function<cv::Mat(const AVFrame&)>& convert);

}  // namespace polyrope
