#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <set>
#include <string_view>
#include <vector>

#include "polyrope/types.h"
#include "video/decode_guard.h"
#include "video/libav.h"
#include "video/video_bytes.h"

namespace polyrope {

/// The packets of a file's main video stream, from first to last. FFmpeg gets the bytes of that one file and
/// no protocol, so a playlist or a concat list cannot make it open a URL or another file.
class Demuxer {
 public:
  /// Several demuxers may share one file.
  Demuxer(const VideoBytes& file, const DecodeGuard& guard);
  Demuxer(const Demuxer&) = delete;
  Demuxer& operator=(const Demuxer&) = delete;

  /// Null at the end. It carries on past damage, and its timestamps never wrap.
  libav::Packet next(DecodeGuard& guard);

  const AVFormatContext& container() const { return *container_; }
  const AVStream& stream() const { return *stream_; }
  /// FFmpeg's name for the container's format.
  std::string_view format() const { return container_->iformat->name; }
  /// Whether audio or another stream has had a packet at about this time.
  bool other_stream_runs_at(double seconds) const;
  /// Whether zeros follow the last packet, as in a download that got its full size at the start.
  bool ends_in_zeros() const;
  /// The byte offsets at which the container was found damaged so far.
  const std::vector<std::int64_t>& error_offsets() const { return error_offsets_; }

 private:
  const AVInputFormat* probe_untrusted(const std::string& bytes);
  void find_streams(const DecodeGuard& guard);
  void count_untrusted(const AVPacket& packet);
  void unwrap_clock(AVPacket& packet);
  static int read_bytes(void* self, std::uint8_t* bytes, int count);
  static std::int64_t seek(void* self, std::int64_t offset, int whence);
  static void free_input(AVIOContext** input);

  const VideoBytes& file_;
  std::vector<Span> holes_;
  std::int64_t offset_ = 0;
  int read_errno_ = 0;
  std::int64_t packets_end_ = 0;
  Index packets_ = 0;
  Index packet_bytes_ = 0;
  std::optional<std::int64_t> clock_;  // the latest timestamp
  std::set<double> other_streams_slots_;
  std::vector<std::int64_t> error_offsets_;
  std::unique_ptr<AVIOContext, libav::Deleter<free_input>> input_;
  std::unique_ptr<AVFormatContext, libav::Deleter<avformat_close_input>> container_;
  const AVStream* stream_ = nullptr;
};

}  // namespace polyrope
