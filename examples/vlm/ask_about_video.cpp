// A question about a video, and the (t, h, w) coordinates that its frames were given.
//
//     ask_about_video Qwen/Qwen3-VL-2B-Instruct clip.mp4 "What happens?"

#include <polyrope/vlm/chat.h>

#include <iostream>

namespace vlm = polyrope::vlm;

int main(int argc, char** argv) try {
  if (argc != 4) throw std::invalid_argument("usage: ask_about_video MODEL VIDEO_OR_FOLDER QUESTION");
  const auto model = vlm::Model::load(argv[1]);

  // Frames times pixels decide the cost. A longer video is sampled more thinly, so the prompt stays bounded.
  const vlm::Video video{argv[2], {.fps = 2, .max_frames = 32, .max_pixels = 448 * 448}};

  vlm::Chat chat(model);
  const vlm::Answer answer = chat.ask({video, argv[3]}, {.max_tokens = 128});
  std::cout << answer.text << "\n\n" << answer.visual_tokens << " visual tokens\n";

  // The vision encoder takes a video a step at a time, which is two frames in Qwen-VL. A step's tokens share
  // their time, and differ in row and column.
  const vlm::Prompt& prompt = chat.session().prompt();
  const auto coordinates = prompt.sequence().coordinates();
  for (const vlm::Picture& step : prompt.pictures()) {
    std::cout << "slots " << step.slots.begin << " to " << step.slots.end - 1 << ": from ("
              << coordinates.row(step.slots.begin) << ") to (" << coordinates.row(step.slots.end - 1)
              << ")\n";
  }
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
