#pragma once

#include <atomic>
#include <functional>
#include <memory>

#include "polyrope/types.h"
#include "video/decode_guard.h"
#include "video/libav.h"

namespace polyrope {

/// Decodes packets that are named by their numbers in the stream. Decoding reorders frames, so each comes out
/// with `pts` set to the number of its own packet, and `pkt_dts` to that of the packet that pushed it out.
class Decoder {
 public:
  using Receiver = std::function<void(libav::Frame)>;

  /// It holds back at least `reordering` frames. Where an H.264 header does not say how many it must, FFmpeg
  /// would learn that only by losing a frame.
  Decoder(const AVCodecParameters& codec, int reordering, int threads, DecodeGuard& guard, Receiver receive);

  void send(const AVPacket& packet, Index number);
  /// Gives the frames that it still holds. The next packet must be a key frame.
  void drain();

  /// Whether it has rejected a packet.
  bool failed() const { return failed_; }
  /// Whether it has logged an error. It also logs some harmless ones, after starting in an open GOP.
  bool complained() const { return complained_; }
  /// Whether frames may come out in another order than their packets went in.
  bool reorders() const { return context_->has_b_frames > 0; }

 private:
  void decode(const AVPacket* packet);

  libav::QuietLog quiet_;
  DecodeGuard& guard_;
  Receiver receive_;
  bool failed_ = false;
  std::atomic<bool> complained_ = false;
  std::unique_ptr<AVCodecContext, libav::Deleter<avcodec_free_context>> context_;
};

}  // namespace polyrope
