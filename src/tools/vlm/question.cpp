#include "tools/vlm/question.h"

#include "base/require.h"
#include "polyrope/image.h"
#include "tools/common/terminal.h"

namespace polyrope::cli {

void Question::attach(const Attachment& attachment) {
  on_file_(attachment.file);
  switch (attachment.kind) {
    case Attachment::kImage:
      return attach_image(attachment.file);
    case Attachment::kVideo:
      return attach_video(attachment.file);
    case Attachment::kLayout:
      return attach_layout(attachment.file);
  }
}

void Question::attach_image(const std::string& file) {
  for (const cv::Mat& page : read_images(file)) parts_.emplace_back(last_image_ = page);
  last_image_file_ = file;
}

void Question::attach_video(const std::string& file) {
  std::error_code unreadable;
  require(std::filesystem::exists(file, unreadable), "{}: there is no such video file or folder of frames",
          file);
  parts_.emplace_back(vlm::Video{file, video_});
}

void Question::attach_layout(const std::string& file) {
  require(!parts_.empty() && std::holds_alternative<cv::Mat>(parts_.back()),
          "{}: a layout must follow the image that it describes", file);
  Layout layout = read_layout(file, {.size = last_image_.size(), .picture = last_image_file_});
  warn(layout.warning);
  parts_.back() = vlm::Screenshot{last_image_, std::move(layout)};
}

}  // namespace polyrope::cli
