#include "video/demuxer.h"

extern "C" {
#include <libavutil/avstring.h>
}

#include <algorithm>
#include <array>
#include <cmath>
#include <span>
#include <tuple>

#include "base/require.h"
#include "video/mp4_holes.h"

namespace polyrope {
namespace {

constexpr int kInputBufferBytes = 1 << 16;
/// A demuxer that fails this often in a row has nothing more to give.
constexpr int kMaxReadFailures = 1000;
/// Other streams' times are noted in slots that are long enough to hold an audio packet.
constexpr double kSlotSeconds = 0.25;

// Bytes in memory may come from other people, so they get few of FFmpeg's hundreds of demuxers, and limits.
constexpr const char* kUntrustedFormats = "mov,matroska,avi,mpegts,gif,apng,h264,hevc";
constexpr int kMaxUntrustedStreams = 16;
constexpr Index kMaxUntrustedPackets = 1'000'000;
/// A file's tables may give the same bytes to many packets, or count samples that it has no bytes for.
Index most_untrusted_bytes(const VideoBytes& file) { return 2 * file.size() + (1 << 20); }

/// What a player would choose: moving pictures, then the stream marked as the default, then the largest.
const AVStream* main_video_stream(std::span<AVStream*> streams) {
  const auto merit = [](const AVStream* stream) {
    const bool video = stream->codecpar->codec_type == AVMEDIA_TYPE_VIDEO &&
                       (stream->disposition & AV_DISPOSITION_ATTACHED_PIC) == 0;
    return std::tuple(video, stream->nb_frames != 1, (stream->disposition & AV_DISPOSITION_DEFAULT) != 0,
                      std::int64_t{stream->codecpar->width} * stream->codecpar->height);
  };
  const auto best = std::ranges::max_element(streams, {}, merit);
  require(best != streams.end() && std::get<0>(merit(*best)),
          "this file has no video stream; audio and cover art do not count");
  return *best;
}

}  // namespace

Demuxer::Demuxer(const VideoBytes& file, const DecodeGuard& guard)
    : file_(file), holes_(find_mp4_holes(file)) {
  for (const Span& hole : holes_) error_offsets_.push_back(hole.begin);
  const libav::QuietLog quiet;
  auto* buffer = static_cast<std::uint8_t*>(libav::allocated(av_malloc(kInputBufferBytes)));
  input_.reset(
      libav::allocated(avio_alloc_context(buffer, kInputBufferBytes, 0, this, read_bytes, nullptr, seek)));

  const AVInputFormat* format = file.memory() != nullptr ? probe_untrusted(*file.memory()) : nullptr;
  AVFormatContext* container = libav::allocated(avformat_alloc_context());
  container->pb = input_.get();
  container->flags |= AVFMT_FLAG_SORT_DTS;  // reads AVI by its index, which keeps the times after a hole
  container->protocol_whitelist = libav::allocated(av_strdup("none"));
  if (file.memory() != nullptr) container->max_streams = kMaxUntrustedStreams;
  // With no file name, the format is told by the contents alone.
  require(avformat_open_input(&container, "", format, nullptr) >= 0,
          "this is not a video that can be decoded. Its header may be damaged, or it may be a recording that "
          "was cut off before its index was written, or a playlist, which is never followed");
  container_.reset(container);
  find_streams(guard);
}

const AVInputFormat* Demuxer::probe_untrusted(const std::string& bytes) {
  const AVInputFormat* format = nullptr;
  require(av_probe_input_buffer2(input_.get(), &format, "", nullptr, 0, 0) >= 0 &&
              av_match_list(format->name, kUntrustedFormats, ',') > 0,
          "this is not MP4, MOV, WebM, MKV, AVI, MPEG-TS, GIF, animated PNG or WebP, or raw H.264 or HEVC. A "
          "playlist is never followed");
  if (av_match_name("mov", format->name) != 0) {
    const Index samples = stated_mp4_samples(bytes);
    require(samples <= most_untrusted_bytes(file_), "it is damaged: it counts {} samples in {} bytes",
            samples, bytes.size());
  }
  return format;
}

/// FFmpeg decodes some frames of each stream for this, so it is given the limit on their size.
void Demuxer::find_streams(const DecodeGuard& guard) {
  AVFormatContext& container = *container_;
  const auto size_of = [](const AVStream* stream) {
    return cv::Size(stream->codecpar->width, stream->codecpar->height);
  };
  if (file_.memory() != nullptr) {
    for (const AVStream* stream : std::span(container.streams, container.nb_streams))
      guard.check_frame(size_of(stream));
    container.max_streams =
        static_cast<int>(container.nb_streams);  // one that turned up later would get no limit
  }
  const libav::QuietLog watching(container, error_offsets_);
  std::vector<AVDictionary*> options(container.nb_streams);
  for (AVDictionary*& each : options) av_dict_set_int(&each, "max_pixels", guard.max_padded_pixels(), 0);
  avformat_find_stream_info(&container,
                            options.data());  // it may fail over another stream; decoding will tell
  for (AVDictionary*& each : options) av_dict_free(&each);
  stream_ = main_video_stream({container.streams, container.nb_streams});
  guard.check_frame(size_of(stream_));
}

void Demuxer::count_untrusted(const AVPacket& packet) {
  require(++packets_ <= kMaxUntrustedPackets, "it has more packets than the limit of {}",
          kMaxUntrustedPackets);
  require((packet_bytes_ += packet.size) <= most_untrusted_bytes(file_),
          "it is damaged: its packets have more bytes than the whole of it");
}

libav::Packet Demuxer::next(DecodeGuard& guard) {
  const libav::QuietLog watching(*container_, error_offsets_);
  libav::Packet packet(libav::allocated(av_packet_alloc()));
  for (int failures = 0; failures < kMaxReadFailures; av_packet_unref(packet.get())) {
    guard.poll();
    const int status = av_read_frame(container_.get(), packet.get());
    require(read_errno_ == 0, "cannot read it: {}", std::generic_category().message(read_errno_));
    if (status == AVERROR_EOF) break;
    if (status < 0) {
      error_offsets_.push_back(avio_tell(input_.get()));
      ++failures;
      continue;
    }
    if (file_.memory() != nullptr) count_untrusted(*packet);
    unwrap_clock(*packet);
    packets_end_ = std::max(packets_end_, packet->pos + packet->size);
    if (packet->stream_index == stream_->index && packet->size > 0) return packet;
    if ((packet->flags & AV_PKT_FLAG_CORRUPT) != 0) {  // a file may be cut within its audio
      error_offsets_.push_back(avio_tell(input_.get()));
    } else if (packet->pts != AV_NOPTS_VALUE) {
      const double seconds = packet->pts * av_q2d(container_->streams[packet->stream_index]->time_base);
      other_streams_slots_.insert(std::floor(seconds / kSlotSeconds));
    }
  }
  return nullptr;
}

bool Demuxer::other_stream_runs_at(double seconds) const {
  return other_streams_slots_.contains(std::floor(seconds / kSlotSeconds));
}

bool Demuxer::ends_in_zeros() const {
  std::array<char, 1024> tail{};
  const std::int64_t from = avio_size(input_.get()) - std::ssize(tail);
  return from >= packets_end_ && file_.read(from, tail.data(), tail.size()) > 0 &&
         std::ranges::all_of(tail, [](char byte) { return byte == 0; });
}

/// The clock of MPEG-TS has 33 bits. FFmpeg takes every time well before the first for a wrap, which is wrong
/// in joined recordings. The reading that is nearest to the one before is right in both cases.
void Demuxer::unwrap_clock(AVPacket& packet) {
  if (format() != "mpegts") return;
  constexpr std::int64_t kPeriod = std::int64_t{1} << 33;
  for (std::int64_t* ticks : {&packet.pts, &packet.dts}) {
    if (*ticks == AV_NOPTS_VALUE) continue;
    *ticks += kPeriod * std::llround(static_cast<double>(clock_.value_or(*ticks) - *ticks) / kPeriod);
    clock_ = *ticks;
  }
}

int Demuxer::read_bytes(void* self, std::uint8_t* bytes, int count) {
  Demuxer& demuxer = *static_cast<Demuxer*>(self);
  const Index got = demuxer.file_.read(demuxer.offset_, bytes, count);
  if (got < 0) return AVERROR(demuxer.read_errno_ = errno);
  bridge_mp4_holes(demuxer.holes_, demuxer.offset_, {bytes, static_cast<std::size_t>(got)});
  demuxer.offset_ += got;
  return got == 0 ? AVERROR_EOF : static_cast<int>(got);
}

std::int64_t Demuxer::seek(void* self, std::int64_t offset, int whence) {
  Demuxer& demuxer = *static_cast<Demuxer*>(self);
  if (whence == AVSEEK_SIZE) return demuxer.file_.size();
  if (whence != SEEK_SET || offset < 0) return AVERROR(EINVAL);
  return demuxer.offset_ = offset;
}

void Demuxer::free_input(AVIOContext** input) {
  av_free((*input)->buffer);
  avio_context_free(input);
}

}  // namespace polyrope
