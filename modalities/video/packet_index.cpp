#include "video/packet_index.h"

#include <algorithm>
#include <cmath>
#include <optional>
#include <utility>

#include "base/require.h"
#include "video/decoder.h"

namespace polyrope {
namespace {

/// For a stream that states no rate, as in FFmpeg.
constexpr double kUnstatedFps = 25;
/// Containers round their timestamps, and cameras jitter. Within this many seconds, a rate counts as
/// constant.
constexpr double kMaxJitter = 0.02;
/// Where timestamps may start again, the ffmpeg program takes a longer step forward for such a start.
constexpr double kMaxStepSeconds = 10;
/// How far apart a file's streams are stored, at most. A shorter hole may miss the audio of its own time.
constexpr double kMaxInterleaveSeconds = 2;
/// How near to its stated length a whole file ends.
constexpr double kEndToleranceSeconds = 0.25;

/// What the container says of a packet. Times are in seconds.
struct Stamp {
  std::optional<double> pts;
  std::optional<double> dts;
  double duration = 0;
  std::int64_t offset = 0;
  int size = 0;
  bool cut_by_edit_list = false;
  /// Bytes are missing from it, or between it and the one before.
  bool loss = false;
  /// Its time leaps forward because another recording begins here.
  bool joined = false;
};

Stamp stamp_of(const AVPacket& packet, const AVStream& stream) {
  const auto seconds = [&](std::int64_t ticks) {
    return ticks == AV_NOPTS_VALUE ? std::nullopt : std::optional(ticks * av_q2d(stream.time_base));
  };
  return {.pts = seconds(packet.pts),
          .dts = seconds(packet.dts),
          .duration = seconds(packet.duration).value_or(0),
          .offset = packet.pos,
          .size = packet.size,
          .cut_by_edit_list = (packet.flags & AV_PKT_FLAG_DISCARD) != 0,
          .loss = (packet.flags & AV_PKT_FLAG_CORRUPT) != 0};
}

std::vector<double> stated_rates(const AVStream& stream) {
  std::vector<double> rates;
  for (const AVRational rate : {stream.avg_frame_rate, stream.r_frame_rate}) {
    if (rate.num > 0 && rate.den > 0) rates.push_back(av_q2d(rate));
  }
  return rates;
}

/// Whether timestamps may start again at any packet, as in MPEG transport streams.
bool may_restart(const Demuxer& demuxer) {
  return (demuxer.container().iformat->flags & AVFMT_TS_DISCONT) != 0;
}

/// The length of the video stream, if a header gives it. 0 otherwise.
double stated_stream_seconds(const Demuxer& demuxer) {
  const AVStream& stream = demuxer.stream();
  // Of a cut AVI, FFmpeg scales the duration down, but leaves the count.
  if (demuxer.format() == "avi") return stream.nb_frames * av_q2d(stream.time_base);
  // A stream whose header does not count its frames may have been given the length of the whole file.
  if (stream.nb_frames == 0 && (demuxer.format() != "asf" || demuxer.container().nb_streams > 1)) return 0;
  const bool stated = demuxer.container().duration_estimation_method == AVFMT_DURATION_FROM_STREAM;
  return stated && stream.duration > 0 ? stream.duration * av_q2d(stream.time_base) : 0;
}

/// The same for the whole file, whose audio may run for longer.
double stated_file_seconds(const AVFormatContext& container) {
  const bool stated = container.duration_estimation_method == AVFMT_DURATION_FROM_STREAM;
  return stated && container.duration > 0 ? static_cast<double>(container.duration) / AV_TIME_BASE : 0;
}

class Indexer {
 public:
  Indexer(Demuxer& demuxer, PacketIndex& index) : demuxer_(demuxer), index_(index), packets_(index.packets) {}

  void run(DecodeGuard& guard) {
    read_packets(guard);
    mark_losses();
    if (demuxer_.format() == "mpegts" || demuxer_.format() == "mpeg") explain_gaps();
    time_packets();
    order_frames();
    make_timeline();
    measure_damage();
  }

 private:
  /// The first frame that decodes gives the size, the decoder's delay, and where the video really starts.
  void read_packets(DecodeGuard& guard) {
    const AVCodecParameters& codec = *demuxer_.stream().codecpar;
    libav::Frame& first = index_.first_frame;
    Decoder decoder(codec, 0, 1, guard, [&](libav::Frame frame) {
      if (!first) first = std::move(frame);
    });
    const std::vector<double> rates = stated_rates(demuxer_.stream());
    while (const libav::Packet packet = demuxer_.next(guard)) {
      Stamp& stamp = stamps_.emplace_back(stamp_of(*packet, demuxer_.stream()));
      if (stamp.duration <= 0) stamp.duration = 1 / (rates.empty() ? kUnstatedFps : rates[0]);
      packets_.push_back({packet_traits(*packet, codec)});
      if (!first && !packets_.back().broken) decoder.send(*packet, std::ssize(packets_) - 1);
    }
    const bool reorders = decoder.reorders() || codec.video_delay > 0;
    if (!first) decoder.drain();
    require(first != nullptr,
            "this is not a video that can be decoded: none of its frames is readable, or within the limit of "
            "{} pixels",
            guard.max_frame_pixels());

    first_packet_ = std::clamp<Index>(first->pts, 0, std::ssize(packets_) - 1);
    index_.decoder_delay =
        first->pkt_dts == AV_NOPTS_VALUE ? std::ssize(packets_) : first->pkt_dts - first_packet_;
    index_.interlaced = codec.field_order > AV_FIELD_PROGRESSIVE;
    index_.frame_in_each_packet = has_nal_units(codec) && !index_.interlaced;
    // A raw stream that was copied into a container has presentation times that merely count its packets.
    all_have_pts_ = std::ranges::all_of(stamps_, [](const Stamp& stamp) { return stamp.pts.has_value(); });
    index_.order_known = !reorders || (all_have_pts_ && !std::ranges::is_sorted(stamps_, {}, &Stamp::pts));
  }

  void mark_losses() {
    std::vector<std::int64_t> errors = demuxer_.error_offsets();
    std::ranges::sort(errors);
    auto error = errors.begin();
    for (std::size_t at = 0; at < stamps_.size(); ++at) {
      for (; error != errors.end() && *error <= stamps_[at].offset; ++error) stamps_[at].loss = true;
      if (has_stray_dts(at)) packets_[at] = {{.broken = true}};
      stamps_[at].loss |= packets_[at].broken;
    }
    const bool bad_end =
        error != errors.end() || (demuxer_.stream().nb_frames == 0 && demuxer_.ends_in_zeros());
    cut_short_ = stamps_.back().loss || (bad_end && !has_all_that_header_states());
    if (stamps_.back().loss && std::ssize(packets_) > first_packet_ + 1) packets_.back() = {{.broken = true}};
    stamps_.back().loss = cut_short_;
  }

  /// If so, whatever follows the last packet is only junk.
  bool has_all_that_header_states() const {
    // A GIF states nothing: FFmpeg counts its frames up to the first damage.
    if (demuxer_.format() != "gif" && demuxer_.stream().nb_frames == std::ssize(packets_)) return true;
    if (demuxer_.format() != "flv" && demuxer_.format() != "matroska,webm") return false;
    const Stamp& last = *std::ranges::max_element(stamps_, {}, &Stamp::pts);
    const double stated = stated_file_seconds(demuxer_.container());
    const double short_by = stated - last.pts.value_or(0) - last.duration;
    return stated > 0 && short_by > -kEndToleranceSeconds &&
           (short_by < kEndToleranceSeconds || demuxer_.other_stream_runs_at(stated - kEndToleranceSeconds));
  }

  /// In MPEG-TS and MPEG-PS, a gap in time is a pause if the audio runs through it, and a hole if the file
  /// has the bytes for it. A long one that is neither is a join.
  void explain_gaps() {
    double bytes = 0, seconds = 0;
    for (const Stamp& stamp : stamps_) {
      bytes += stamp.size;
      seconds += stamp.duration;
    }
    // MPEG-PS has no counter to tell of a loss, but these codecs leave out no frame of their own accord.
    const AVCodecID codec = demuxer_.stream().codecpar->codec_id;
    const bool gapless =
        demuxer_.format() == "mpeg" && (codec == AV_CODEC_ID_MPEG1VIDEO || codec == AV_CODEC_ID_MPEG2VIDEO);

    std::optional<double> due;
    std::int64_t next_offset = 0;
    for (std::size_t at = 0; at < stamps_.size(); ++at) {
      if (packets_[at].broken) continue;
      Stamp& stamp = stamps_[at];
      const double gap = stamp.dts && due ? *stamp.dts - *due : 0;
      const bool pause = gap > kMaxInterleaveSeconds && demuxer_.other_stream_runs_at(*due + gap / 2);
      if (!pause && gap > (gapless ? 0.75 * stamp.duration : kMaxStepSeconds)) {
        // The bit rate varies, so a quarter of the mean is enough.
        const bool hole = stamp.offset - next_offset > gap * bytes / seconds / 4;
        stamp.loss |= hole;
        stamp.joined = !hole && gap > kMaxStepSeconds;
      }
      if (stamp.dts || due) due = (stamp.dts ? *stamp.dts : *due) + stamp.duration;
      next_offset = (stamp.offset < 0 ? next_offset : stamp.offset) + stamp.size;
    }
  }

  /// One timestamp that leaps out of its neighbours' order is damage, not a pause and then a restart.
  bool has_stray_dts(std::size_t at) const {
    if (!may_restart(demuxer_) || at == 0 || at + 1 == stamps_.size()) return false;
    const auto before = stamps_[at - 1].dts, own = stamps_[at].dts, after = stamps_[at + 1].dts;
    return before && own && after && before < after && (own < before || own > after);
  }

  /// A packet with no timestamp follows the one before it. So does one at which they start again, as where
  /// recordings were joined byte by byte.
  void time_packets() {
    double shift = 0, end = 0;
    std::optional<double> last_dts, last_time, last_key_time;
    for (std::size_t at = 0; at < stamps_.size(); ++at) {
      const Stamp& stamp = stamps_[at];
      if (packets_[at].broken) continue;
      const std::optional<double> time = all_have_pts_ ? stamp.pts : stamp.dts;
      if (time && !stamp.cut_by_edit_list) {
        const bool key = packets_[at].key_frame;
        const bool dts_falls = may_restart(demuxer_) && stamp.dts && stamp.dts < last_dts;
        if (stamp.joined || dts_falls || (key && time < last_time && time <= last_key_time))
          shift = end - *time;
        last_time = time;
        if (key) last_key_time = time;
      }
      packets_[at].seconds = time ? *time + shift : end;
      const double own_end = packets_[at].seconds + stamp.duration;
      end = at > 0 && all_have_pts_ ? std::max(end, own_end) : own_end;
      if (stamp.dts) last_dts = stamp.dts;
    }
  }

  void order_frames() {
    const int top_layer = std::ranges::max(packets_, {}, &PacketTraits::temporal_layer).temporal_layer;
    for (Index number = 0; number < std::ssize(packets_); ++number) {
      PacketIndex::Entry& packet = packets_[number];
      packet.skippable = packet.non_reference && packet.temporal_layer == top_layer &&
                         !packet.parameter_sets && index_.order_known && !index_.interlaced;
      if (packet.broken || packet.invisible || stamps_[number].cut_by_edit_list) continue;
      // The leading frames of an open GOP are predicted from frames before it, which are not there.
      const bool early =
          packet.seconds < packets_[first_packet_].seconds && number < first_packet_ + kMaxReordering;
      if (number >= first_packet_ && !early) index_.packet_of.push_back(number);
    }
    require(!index_.packet_of.empty(), "this video shows no frame: its edit list cuts them all");
    const std::vector<Index> decoding_order = index_.packet_of;
    std::ranges::stable_sort(index_.packet_of, {}, [&](Index number) { return packets_[number].seconds; });
    for (Index frame = 0; frame < std::ssize(index_.packet_of); ++frame) {
      packets_[index_.packet_of[frame]].frame = frame;
    }
    for (Index place = 0; place < std::ssize(decoding_order); ++place) {
      const Index late_by = std::min(place - packets_[decoding_order[place]].frame, kMaxReordering);
      index_.reordering = std::max(index_.reordering, static_cast<int>(late_by));
    }
  }

  void make_timeline() {
    Timeline& timeline = index_.timeline;
    const double start = packets_[index_.packet_of.front()].seconds;
    for (const Index number : index_.packet_of) timeline.seconds.push_back(packets_[number].seconds - start);
    timeline.duration = timeline.seconds.back() + stamps_[index_.packet_of.back()].duration;

    for (const double fps : stated_rates(demuxer_.stream())) {
      Timeline constant = Timeline::constant_rate(timeline.frames(), fps);
      const auto near = [&](double a, double b) {
        return std::abs(a - b) <= std::min(0.5 / fps, kMaxJitter);
      };
      const bool stamps_stand_still = timeline.seconds.back() == 0;
      if (!stamps_stand_still && !std::ranges::equal(timeline.seconds, constant.seconds, near)) continue;
      if (timeline.duration > constant.duration + 1 / fps) constant.duration = timeline.duration;
      timeline = std::move(constant);
      break;
    }
  }

  /// A gap between frames is lost time if bytes are missing near it. Elsewhere it is a pause.
  double seconds_lost_between_frames() const {
    const Timeline& timeline = index_.timeline;
    std::vector<Index> losses_before{0};
    for (const Stamp& stamp : stamps_) losses_before.push_back(losses_before.back() + (stamp.loss ? 1 : 0));
    const double usual = timeline.usual_interval();
    double lost = 0;
    for (Index frame = 1; frame < timeline.frames(); ++frame) {
      const auto [low, high] = std::minmax(index_.packet_of[frame - 1], index_.packet_of[frame]);
      const bool near_loss = losses_before[std::min(high + kMaxReordering, std::ssize(stamps_))] >
                             losses_before[std::max<Index>(low - kMaxReordering, 0)];
      const double gap = timeline.seconds[frame] - timeline.seconds[frame - 1];
      if (near_loss && gap > 1.5 * usual) lost += gap - usual;
    }
    return lost;
  }

  void measure_damage() {
    Timeline& timeline = index_.timeline;
    const double usual = timeline.usual_interval(), stated = stated_stream_seconds(demuxer_);
    // A cut between two packets leaves no error, only a count of frames that the stream falls short of.
    cut_short_ |= demuxer_.stream().nb_frames > std::ssize(packets_) && stated > timeline.duration + 1;

    double lost_at_start = 0;
    for (Index number = 0; number < first_packet_; ++number) {
      if (!stamps_[number].cut_by_edit_list) lost_at_start += usual;
    }
    const double lost = seconds_lost_between_frames();
    const bool damaged = cut_short_ || lost + lost_at_start > 0;
    // The last frame of a screen recording may stay for long, and only the header says so.
    if (!damaged && stated > timeline.duration + 1) timeline.duration = stated;

    const double whole = stated > 0 ? stated : stated_file_seconds(demuxer_.container());
    index_.damage = {.used_seconds = timeline.duration - lost,
                     .total_seconds = std::max(timeline.duration + lost_at_start, cut_short_ ? whole : 0),
                     .cut_short = cut_short_};
  }

  Demuxer& demuxer_;
  PacketIndex& index_;
  std::vector<PacketIndex::Entry>& packets_;
  std::vector<Stamp> stamps_;  // one for each packet
  Index first_packet_ = 0;     // that of the first frame that decodes
  bool all_have_pts_ = false;
  bool cut_short_ = false;
};

}  // namespace

PacketIndex::PacketIndex(Demuxer& demuxer, DecodeGuard& guard) { Indexer(demuxer, *this).run(guard); }

}  // namespace polyrope
