#include "video/libav.h"

#include <cstdarg>
#include <mutex>
#include <string_view>
#include <utility>

namespace polyrope::libav {
namespace {

/// Added to the level of our decoders' messages. It is past every level that is printed, and marks them as
/// ours.
constexpr int kDecoderLogOffset = 128;

thread_local const QuietLog* quiet_log = nullptr;

const AVCodecContext* watched_decoder(const void* source) {
  if (source == nullptr || *static_cast<const AVClass* const*>(source) != avcodec_get_class()) return nullptr;
  const auto* decoder = static_cast<const AVCodecContext*>(source);
  return decoder->log_level_offset == kDecoderLogOffset ? decoder : nullptr;
}

/// The MPEG-TS demuxer tells of lost packets only in a message for debugging.
bool reports_damage(int level, std::string_view format) {
  return level <= AV_LOG_ERROR || format.starts_with("Continuity check failed");
}

void on_log_message(void* source, int level, const char* format, va_list arguments) {
  if (const AVCodecContext* decoder = watched_decoder(source)) {
    if (level - kDecoderLogOffset <= AV_LOG_ERROR) *static_cast<std::atomic<bool>*>(decoder->opaque) = true;
  } else if (quiet_log == nullptr) {
    av_log_default_callback(source, level, format, arguments);
  } else if (source != nullptr && source == quiet_log->demuxer && reports_damage(level, format)) {
    quiet_log->error_offsets->push_back(avio_tell(quiet_log->demuxer->pb));
  }
}

}  // namespace

QuietLog::QuietLog() : outer_(std::exchange(quiet_log, this)) {
  static std::once_flag installed;
  std::call_once(installed, av_log_set_callback, on_log_message);
}

QuietLog::QuietLog(const AVFormatContext& demuxer, std::vector<std::int64_t>& error_offsets) : QuietLog() {
  this->demuxer = &demuxer;
  this->error_offsets = &error_offsets;
}

QuietLog::~QuietLog() { quiet_log = outer_; }

void watch_log(AVCodecContext& decoder, std::atomic<bool>& logged) {
  decoder.log_level_offset = kDecoderLogOffset;
  decoder.opaque = &logged;
}

}  // namespace polyrope::libav
