#include <algorithm>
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
/// FFmpeg advises against more for one decoder.
constexpr int kMaxDecoderThreads = 16;

/// Hands each run its packets, from one more pass over the file. Passing over a packet costs about a
/// hundredth of decoding it and, unlike seeking, is exact in every container.
class PacketFeed {
 public:
  PacketFeed(const Descriptor& file, const std::vector<FrameRun>& runs) : demuxer_(file) {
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
      libav::Packet packet = demuxer_.next();
      require(packet != nullptr, "the file has changed since it was opened");
      if (const auto needed = needed_.find(next_); needed != needed_.end()) {
        needed->second.packet = std::move(packet);
      }
    }
  }

  Demuxer demuxer_;
  std::map<Index, Needed> needed_;
  Index next_ = 0;
};

/// Decodes runs ahead of the caller, on as many threads as OpenCV may use.
class RunQueue {
 public:
  using Decode = std::function<DecodedRun(const FrameRun&, std::span<const libav::Packet>, int threads)>;

  RunQueue(const Descriptor& file, const std::vector<FrameRun>& runs, Decode decode)
      : runs_(runs), feed_(file, runs), decode_(std::move(decode)) {
    for (const FrameRun& run : runs) total_packets_ += std::ssize(run.packets);
  }

  /// The runs come in order.
  DecodedRun next() {
    for (; started_ < runs_.size() && std::ssize(in_flight_) < depth_; ++started_) {
      const FrameRun& run = runs_[started_];
      in_flight_.push_back(std::async(
          threads_ > 1 ? std::launch::async : std::launch::deferred,
          [this, &run, packets = feed_.take(run)] { return decode_(run, packets, threads_for(run)); }));
    }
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
  VideoFile(std::filesystem::path path, std::unique_ptr<Descriptor> file)
      : path_(std::move(path)),
        file_(std::move(file)),
        demuxer_(*file_),
        index_(demuxer_),
        display_(demuxer_.stream(), *index_.first_frame) {}

  const Timeline& timeline() const override { return index_.timeline; }
  cv::Size size() const override { return display_.size(); }
  VideoDamage damage() const override { return index_.damage; }

  Index read(std::span<const Index> frames, const Resize& resize, const Visit& visit) const override {
    const auto convert = [&](const AVFrame& frame) { return resize(display_(frame)); };
    const auto decode = [&](const FrameRun& run, std::span<const libav::Packet> packets, int threads) {
      return decode_run(run, packets, index_, *demuxer_.stream().codecpar, threads, convert);
    };
    const std::vector<FrameRun> runs = plan_runs(index_, frames);
    RunQueue queue(*file_, runs, decode);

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
  std::unique_ptr<Descriptor> file_;
  Demuxer demuxer_;
  PacketIndex index_;
  Display display_;
};

}  // namespace

std::unique_ptr<FrameSource> open_video_file(const std::filesystem::path& file) {
  return naming_file(file, [&]() -> std::unique_ptr<FrameSource> {
    std::error_code unreadable;
    require(exists(file, unreadable), "there is no such video file or folder of frames");
    require(is_regular_file(file, unreadable),
            "a video is read twice, so it cannot be a pipe; save it first");
    auto opened = std::make_unique<Descriptor>(file, O_RDONLY);
    require(opened->is_open(), "cannot open it: {}", system_cause());
    if (auto animation = open_webp_animation(file)) return animation;
    return std::make_unique<VideoFile>(file, std::move(opened));
  });
}

}  // namespace polyrope
