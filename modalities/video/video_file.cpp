#include <algorithm>
#include <chrono>
#include <deque>
#include <future>
#include <map>
#include <opencv2/core/utility.hpp>
#include <utility>

#include "base/naming_file.h"
#include "base/require.h"
#include "video/display.h"
#include "video/frame_source.h"
#include "video/runs.h"

namespace polyrope {
namespace {

/// Each run in flight holds a decoder with its reference frames, so this bounds the memory.
constexpr int kMaxRunsInFlight = 8;
/// Frames larger than 4K get fewer runs.
constexpr Index kMaxPixelsInFlight = Index{kMaxRunsInFlight} * 4096 * 2304;
constexpr std::chrono::milliseconds kPollInterval{50};
/// FFmpeg advises against more for one decoder.
constexpr int kMaxDecoderThreads = 16;

/// Hands each run its packets, from one more pass over the file. Passing over a packet costs about a
/// hundredth of decoding it and, unlike seeking, is exact in every container.
class PacketFeed {
 public:
  PacketFeed(const VideoBytes& file, const std::vector<FrameRun>& runs, DecodeGuard& guard)
      : guard_(guard), demuxer_(file, guard) {
    for (const FrameRun& run : runs) {
      for (const Index number : run.packets) ++needed_[number].runs;
    }
  }

  std::vector<libav::Packet> take(const FrameRun& run) {
    std::vector<libav::Packet> packets;
    for (const Index number : run.packets) {
      read_through(number);
      Needed& needed = needed_.at(number);
      packets.emplace_back(libav::allocated(av_packet_clone(needed.packet.get())));
      if (--needed.runs == 0) needed_.erase(number);
    }
    return packets;
  }

 private:
  struct Needed {
    libav::Packet packet;
    int runs = 0;
  };

  void read_through(Index last) {
    for (; next_ <= last; ++next_) {
      libav::Packet packet = demuxer_.next(guard_);
      require(packet != nullptr, "the file has changed since it was opened");
      if (const auto needed = needed_.find(next_); needed != needed_.end()) {
        needed->second.packet = std::move(packet);
      }
    }
  }

  DecodeGuard& guard_;
  Demuxer demuxer_;
  std::map<Index, Needed> needed_;
  Index next_ = 0;
};

/// Decodes runs ahead of the caller, on as many threads as OpenCV may use.
class RunQueue {
 public:
  using Decode = std::function<DecodedRun(const FrameRun&, std::span<const libav::Packet>, int threads)>;

  RunQueue(const VideoBytes& file, const std::vector<FrameRun>& runs, cv::Size size, DecodeGuard& guard,
           Decode decode)
      : runs_(runs), guard_(guard), feed_(file, runs, guard), decode_(std::move(decode)) {
    for (const FrameRun& run : runs) total_packets_ += std::ssize(run.packets);
    guard.check_total(total_packets_, size);
    depth_ = std::clamp<Index>(kMaxPixelsInFlight / size.area(), 1, depth_);
  }
  RunQueue(const RunQueue&) = delete;
  RunQueue& operator=(const RunQueue&) = delete;
  ~RunQueue() { guard_.abandon(); }

  /// The runs come in order.
  DecodedRun next() {
    for (; started_ < runs_.size() && std::ssize(in_flight_) < depth_; ++started_) {
      const FrameRun& run = runs_[started_];
      in_flight_.push_back(std::async(
          threads_ > 1 ? std::launch::async : std::launch::deferred,
          [this, &run, packets = feed_.take(run)] { return decode_(run, packets, threads_for(run)); }));
    }
    while (in_flight_.front().wait_for(kPollInterval) == std::future_status::timeout) guard_.poll();
    DecodedRun decoded = in_flight_.front().get();
    in_flight_.pop_front();
    return decoded;
  }

 private:
  /// Runs side by side scale better than FFmpeg's frame threads, so a run gets those only for its share of
  /// the work.
  int threads_for(const FrameRun& run) const {
    const Index share = (threads_ * std::ssize(run.packets) + total_packets_ - 1) / total_packets_;
    return std::clamp<Index>(std::max<Index>(share, threads_ / depth_), 1, kMaxDecoderThreads);
  }

  const std::vector<FrameRun>& runs_;
  DecodeGuard& guard_;
  PacketFeed feed_;
  Decode decode_;
  int threads_ = std::max(cv::getNumThreads(), 1);
  /// More runs than threads, since the oldest may be the longest.
  int depth_ = threads_ > 1 ? std::min(2 * threads_, kMaxRunsInFlight) : 1;
  Index total_packets_ = 0;
  std::size_t started_ = 0;
  std::deque<std::future<DecodedRun>> in_flight_;  // last, so that an exception waits for them first
};

class VideoFile : public FrameSource {
 public:
  VideoFile(std::filesystem::path path, std::unique_ptr<VideoBytes> file, DecodeGuard& guard)
      : path_(std::move(path)),
        file_(std::move(file)),
        demuxer_(*file_, guard),
        index_(demuxer_, guard),
        display_(demuxer_.stream(), *index_.first_frame) {}

  const Timeline& timeline() const override { return index_.timeline; }
  cv::Size size() const override { return display_.size(); }
  VideoDamage damage() const override { return index_.damage; }

  Index read(std::span<const Index> frames, const Resize& resize, const Visit& visit,
             DecodeGuard& guard) const override {
    const auto convert = [&](const AVFrame& frame) {
      guard.poll();
      return resize(display_(frame));
    };
    const auto decode = [&](const FrameRun& run, std::span<const libav::Packet> packets, int threads) {
      return decode_run(run, packets, index_, *demuxer_.stream().codecpar, threads, guard, convert);
    };
    const std::vector<FrameRun> runs = plan_runs(index_, frames);
    RunQueue queue = naming_file(path_, [&] { return RunQueue(*file_, runs, size(), guard, decode); });

    Index damaged_frames = 0;
    cv::Mat on_screen;
    for (const FrameRun& run : runs) {
      DecodedRun decoded = naming_file(path_, [&] { return queue.next(); });
      damaged_frames += decoded.damaged_frames;
      for (std::size_t at = 0; at < run.frames.size(); ++at) {
        if (!decoded.pixels[at].empty()) on_screen = std::move(decoded.pixels[at]);
        if (on_screen.empty()) on_screen = convert(*index_.first_frame);
        for (; !frames.empty() && frames[0] == run.frames[at]; frames = frames.subspan(1)) visit(on_screen);
      }
    }
    return damaged_frames;
  }

 private:
  std::filesystem::path path_;
  std::unique_ptr<VideoBytes> file_;
  Demuxer demuxer_;
  PacketIndex index_;
  Display display_;
};

}  // namespace

std::unique_ptr<FrameSource> open_video_file(const std::filesystem::path& file,
                                             const std::shared_ptr<const std::string>& bytes,
                                             DecodeGuard& guard) {
  return naming_file(file, [&]() -> std::unique_ptr<FrameSource> {
    auto opened = bytes ? std::make_unique<VideoBytes>(bytes) : std::make_unique<VideoBytes>(file);
    if (auto animation = open_webp_animation(file, bytes, guard)) return animation;
    return std::make_unique<VideoFile>(file, std::move(opened), guard);
  });
}

}  // namespace polyrope
