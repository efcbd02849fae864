#include "video/decoder.h"

#include <algorithm>
#include <utility>

#include "base/require.h"

namespace polyrope {
namespace {

/// More than a decoder can have in flight. One that fails this often in a row is stuck.
constexpr int kMaxDecodeFailures = 64;

}  // namespace

Decoder::Decoder(const AVCodecParameters& codec, int reordering, int threads, DecodeGuard& guard,
                 Receiver receive)
    : guard_(guard), receive_(std::move(receive)) {
  const AVCodec* implementation = avcodec_find_decoder(codec.codec_id);
  require(implementation != nullptr, "FFmpeg has no decoder for its video codec ({}); convert it to H.264",
          avcodec_get_name(codec.codec_id));
  context_.reset(libav::allocated(avcodec_alloc_context3(implementation)));
  libav::watch_log(*context_, complained_);
  context_->thread_count = threads;
  context_->max_pixels = guard.max_padded_pixels();
  if (avcodec_parameters_to_context(context_.get(), &codec) < 0) throw std::bad_alloc();
  context_->has_b_frames = std::max(context_->has_b_frames, reordering);
  require(avcodec_open2(context_.get(), implementation, nullptr) >= 0,
          "this is not a video that can be decoded: the header of its {} stream is bad",
          implementation->name);
}

void Decoder::send(const AVPacket& packet, Index number) {
  guard_.spend(1, {context_->width, context_->height});
  const libav::Packet numbered(libav::allocated(av_packet_clone(&packet)));
  numbered->pts = numbered->dts = number;
  numbered->flags &= ~AV_PKT_FLAG_DISCARD;  // the caller decides what is shown
  decode(numbered.get());
}

void Decoder::drain() {
  decode(nullptr);
  avcodec_flush_buffers(context_.get());
}

void Decoder::decode(const AVPacket* packet) {
  int status = avcodec_send_packet(context_.get(), packet);
  for (int failures = 0;
       status != AVERROR(EAGAIN) && status != AVERROR_EOF && failures < kMaxDecodeFailures;) {
    guard_.poll();
    if (status == AVERROR(ENOMEM)) throw std::bad_alloc();
    failed_ |= status < 0;
    failures = status < 0 ? failures + 1 : 0;
    libav::Frame frame(libav::allocated(av_frame_alloc()));
    status = avcodec_receive_frame(context_.get(), frame.get());
    if (status < 0) continue;
    guard_.check_frame({frame->width, frame->height});
    receive_(std::move(frame));
  }
}

}  // namespace polyrope
