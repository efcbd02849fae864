// A conversation about an image. The image is encoded once, and each further question reuses the KV cache.
//
//     ask_about_image HuggingFaceTB/SmolVLM-256M-Instruct cat.jpg "What animal is this?" "What is it doing?"

#include <polyrope/image.h>
#include <polyrope/vlm/chat.h>

#include <iostream>

namespace pr = polyrope;
namespace vlm = polyrope::vlm;

int main(int argc, char** argv) try {
  if (argc < 4) throw std::invalid_argument("usage: ask_about_image MODEL IMAGE QUESTION...");
  const cv::Mat image = pr::read_image(argv[2]);
  const auto model = vlm::Model::load(argv[1]);  // a checkpoint's folder, or its Hugging Face id

  // The time to the first token grows with the image's area, so bound it. Decoding is greedy by default.
  const vlm::AnswerOptions options{
      .max_tokens = 128,
      .max_pixels = 1'000'000,
      .on_text = [](std::string_view text) { std::cout << text << std::flush; },
  };

  vlm::Chat chat(model);
  std::vector<vlm::Part> message{image};
  for (const char* question : std::span(argv + 3, argv + argc)) {
    message.emplace_back(question);
    const vlm::Answer answer = chat.ask(message, options);
    message.clear();

    std::cout << '\n';
    std::cerr << answer.prompt_ids.size() << " prompt tokens, " << answer.reused_tokens << " from the cache; "
              << answer.seconds_to_first_token << " s to the first token\n";
  }
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
