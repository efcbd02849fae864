// FFmpeg's C libraries, with owning pointers for their objects and a way to keep their log off standard
// error.

#pragma once

extern "C" {
#include <libavcodec/avcodec.h>
#include <libavformat/avformat.h>
}

#include <atomic>
#include <cstdint>
#include <memory>
#include <new>
#include <vector>

namespace polyrope::libav {

template <auto Free>
struct Deleter {
  void operator()(auto* object) const { Free(&object); }
};

using Packet = std::unique_ptr<AVPacket, Deleter<av_packet_free>>;
using Frame = std::unique_ptr<AVFrame, Deleter<av_frame_free>>;

/// FFmpeg's allocators return null when memory runs out.
template <class Object>
Object* allocated(Object* object) {
  if (object == nullptr) throw std::bad_alloc();
  return object;
}

/// While one lives, what FFmpeg logs on this thread is not printed. Other users of FFmpeg still see theirs.
class QuietLog {
 public:
  QuietLog();
  /// Some demuxers skip damage and only log it. This one notes where in the file each such error was.
  QuietLog(const AVFormatContext& demuxer, std::vector<std::int64_t>& error_offsets);
  QuietLog(const QuietLog&) = delete;
  QuietLog& operator=(const QuietLog&) = delete;
  ~QuietLog();

  const AVFormatContext* demuxer = nullptr;
  std::vector<std::int64_t>* error_offsets = nullptr;

 private:
  const QuietLog* outer_;
};

/// Silences a decoder on its own threads too, and sets `logged` if it logs an error. Call before opening it.
void watch_log(AVCodecContext& decoder, std::atomic<bool>& logged);

}  // namespace polyrope::libav
