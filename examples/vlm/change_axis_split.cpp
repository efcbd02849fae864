// The same weights under another axis split (mrope_section in config.json), and what that does to an answer.
//
//     change_axis_split HuggingFaceTB/SmolVLM-256M-Instruct cat.jpg "What animal is this?" 24 4 4
//
// T, H and W count channel pairs, and add up to half of head_dim. A model with 1-D RoPE gains two axes.

#include <polyrope/image.h>
#include <polyrope/vlm/chat.h>

#include <iostream>

namespace pr = polyrope;
namespace vlm = polyrope::vlm;

int main(int argc, char** argv) try {
  if (argc != 7) throw std::invalid_argument("usage: change_axis_split MODEL IMAGE QUESTION T H W");
  const std::vector<vlm::Part> question{pr::read_image(argv[2]), argv[3]};
  // In f32, so that rounding adds nothing to the difference.
  const auto released = vlm::Model::load(argv[1], {.precision = pr::Type::kF32});

  pr::Convention convention = released.convention();
  convention.rotary.sections = {
      {"t", std::stoi(argv[4])}, {"h", std::stoi(argv[5])}, {"w", std::stoi(argv[6])}};
  vlm::Chat changed(released.with_convention(convention));  // shares the weights

  const vlm::Answer answer = released.generate(question, {.max_tokens = 32, .max_pixels = 1'000'000});
  std::cout << "the released model answers:\n" << answer.text << "\n\n";

  // Under the new split, score that answer token by token (teacher forcing). A Session reads any prompt.
  changed.ask(question, {.max_tokens = 1, .max_pixels = 1'000'000});
  vlm::Prompt prompt = changed.session().prompt();
  prompt.add_tokens(answer.ids);
  const vlm::Reading reading = changed.session().read(prompt, {.scored = std::ssize(answer.ids)});

  double before = 0, after = 0;
  int agreeing = 0;
  for (std::size_t i = 0; i < answer.ids.size(); ++i) {
    before += answer.logprobs[i];
    after += reading.scores[i].log_probability;
    agreeing += reading.scores[i].likeliest ? 1 : 0;
  }
  std::cout << "its log-probability is " << before << " as released, and " << after << " with your split\n"
            << "your split would choose " << agreeing << " of its " << answer.ids.size() << " tokens too\n";
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
