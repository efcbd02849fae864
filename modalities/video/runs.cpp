#include "video/runs.h"

#include <algorithm>
#include <utility>

#include "video/decoder.h"

namespace polyrope {
namespace {

std::vector<Index> packets_with(const PacketIndex& index, bool PacketTraits::* trait) {
  std::vector<Index> numbers;
  for (Index number = 0; number < std::ssize(index.packets); ++number) {
    if (index.packets[number].*trait) numbers.push_back(number);
  }
  return numbers;
}

/// The latest key frame from which `frame` decodes, or else the first packet. In an open GOP, the frames that
/// are stored after a key frame but shown before it need the GOP before.
Index start_for(const PacketIndex& index, const std::vector<Index>& key_frames, Index frame) {
  const Index own = index.packet_of[frame];
  auto key = std::ranges::upper_bound(key_frames, index.order_known ? own : own - kMaxReordering);
  while (key != key_frames.begin()) {
    if (index.packets[*--key].seconds <= index.packets[own].seconds) return *key;
  }
  return 0;
}

void list_packets(FrameRun& run, const PacketIndex& index, const std::vector<Index>& parameter_sets) {
  const auto later_sets = std::ranges::upper_bound(parameter_sets, run.start);
  if (later_sets != parameter_sets.begin() && later_sets[-1] < run.start)
    run.packets.push_back(later_sets[-1]);

  Index last = 0;
  for (const Index frame : run.frames) last = std::max(last, index.packet_of[frame]);
  last += (index.order_known ? 0 : index.decoder_delay) + (index.interlaced ? 1 : 0);
  for (Index number = run.start; number <= last && number < std::ssize(index.packets); ++number) {
    const PacketIndex::Entry& packet = index.packets[number];
    run.has_loss |= packet.broken;
    if (packet.broken || (packet.skippable && !std::ranges::binary_search(run.frames, packet.frame)))
      continue;
    run.packets.push_back(number);
  }
}

/// Picks a run's wanted frames from those that its decoder gives.
class FramePicker {
 public:
  FramePicker(const FrameRun& run, const PacketIndex& index,
              const std::function<cv::Mat(const AVFrame&)>& convert)
      : run_(run), index_(index), convert_(convert), picks_(run.frames.size()), packet_(run.start - 1) {}

  /// `failed` says whether the decoder has rejected a packet by now.
  void offer(libav::Frame decoded, bool failed) {
    const Index frame = frame_number(*decoded);
    if (frame >= 0) {
      for (; passed_ < picks_.size() && run_.frames[passed_] < frame; ++passed_) {
        stand_in(picks_[passed_], latest_ ? *latest_ : *decoded, failed);
      }
      if (decoded->pict_type == AV_PICTURE_TYPE_I) concealed_ = false;
      concealed_ |= decoded->decode_error_flags != 0 || (decoded->flags & AV_FRAME_FLAG_CORRUPT) != 0;
      const auto wanted = std::ranges::lower_bound(run_.frames, frame);
      if (wanted != run_.frames.end() && *wanted == frame) {
        picks_[wanted - run_.frames.begin()] = {convert_(*decoded), concealed_ || follows_loss(frame)};
      }
    }
    latest_ = std::move(decoded);
  }

  DecodedRun finish(bool failed) {
    DecodedRun decoded;
    for (Pick& pick : picks_) {
      if (latest_) stand_in(pick, *latest_, failed);
      decoded.damaged_frames += pick.damaged || pick.pixels.empty() ? 1 : 0;
      decoded.pixels.push_back(pick.pixels);
    }
    return decoded;
  }

 private:
  struct Pick {
    cv::Mat pixels;
    bool damaged = false;
  };

  Index frame_number(const AVFrame& decoded) {
    if (index_.order_known) {
      packet_ = decoded.pts;
    } else {  // at the end, no packet pushes a frame out
      const bool pushed = decoded.pkt_dts != AV_NOPTS_VALUE;
      packet_ = std::max(packet_ + 1, pushed ? decoded.pkt_dts - index_.decoder_delay : 0);
    }
    return packet_ >= 0 && packet_ < std::ssize(index_.packets) ? index_.packets[packet_].frame : -1;
  }

  bool follows_loss(Index frame) const {
    return run_.has_loss &&
           std::any_of(index_.packets.begin() + run_.start, index_.packets.begin() + index_.packet_of[frame],
                       [](const PacketTraits& packet) { return packet.broken; });
  }

  void stand_in(Pick& pick, const AVFrame& other, bool failed) const {
    if (pick.pixels.empty())
      pick = {convert_(other), index_.frame_in_each_packet || failed || concealed_ || run_.has_loss};
  }

  const FrameRun& run_;
  const PacketIndex& index_;
  const std::function<cv::Mat(const AVFrame&)>& convert_;
  std::vector<Pick> picks_;  // one for each wanted frame
  std::size_t passed_ = 0;   // how many of those are earlier than a frame that has come out
  libav::Frame latest_;
  Index packet_;  // the packet that `latest_` stands for
  bool concealed_ = false;
};

}  // namespace

std::vector<FrameRun> plan_runs(const PacketIndex& index, std::span<const Index> frames) {
  const std::vector<Index> key_frames = packets_with(index, &PacketTraits::key_frame);
  std::vector<FrameRun> runs;
  for (const Index frame : frames) {
    if (!runs.empty() && runs.back().frames.back() == frame) continue;
    const Index start = start_for(index, key_frames, frame);
    if (runs.empty() || start != runs.back().start) runs.push_back({.start = start});
    runs.back().frames.push_back(frame);
  }
  const std::vector<Index> parameter_sets = packets_with(index, &PacketTraits::parameter_sets);
  for (FrameRun& run : runs) list_packets(run, index, parameter_sets);
  return runs;
}

DecodedRun decode_run(const FrameRun& run, std::span<const libav::Packet> packets, const PacketIndex& index,
                      const AVCodecParameters& codec, int threads, DecodeGuard& guard,
                      const std::function<cv::Mat(const AVFrame&)>& convert) {
  FramePicker picker(run, index, convert);
  bool started = false;
  Decoder decoder(codec, index.reordering, threads, guard, [&](libav::Frame frame) {
    if (started) picker.offer(std::move(frame), decoder.failed());
  });
  for (std::size_t at = 0; at < packets.size(); ++at) {
    if (run.packets[at] >= run.start && !started) {
      if (at > 0) decoder.drain();
      started = true;
    }
    decoder.send(*packets[at], run.packets[at]);
  }
  decoder.drain();
  DecodedRun decoded = picker.finish(decoder.failed());
  // On several threads, FFmpeg conceals errors differently from run to run, and may not report them.
  const bool repeatable =
      threads == 1 || !(decoder.failed() || decoder.complained() || decoded.damaged_frames > 0);
  return repeatable ? decoded : decode_run(run, packets, index, codec, 1, guard, convert);
}

}  // namespace polyrope
