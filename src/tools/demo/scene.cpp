#include "tools/demo/scene.h"

#include <fmt/core.h>
#include <polyrope/attention_weights.h>
#include <polyrope/overlay.h>
#include <polyrope/patches.h>
#include <polyrope/vlm/chat.h>

#include <cmath>

#include "base/require.h"
#include "tools/common/terminal.h"
#include "tools/demo/caption.h"
#include "tools/demo/positions.h"
#include "tools/demo/spotlight.h"

namespace demo {
namespace {

namespace pr = polyrope;
namespace vlm = polyrope::vlm;

/// A prompt this short is read in one pass, so an observer gets all of a layer's keys at once.
constexpr std::size_t kMaxQuestionBytes = 100;

/// The share of the last token's attention that each cell of the image gets in the last layer, averaged over
/// the heads.
cv::Mat_<float> last_attention(vlm::Session& session, const vlm::Prompt& prompt) {
  const pr::Index last = prompt.tokens() - 1;
  pr::Context cpu;
  Eigen::RowVectorXf weights;
  const auto observe = [&](pr::Index layer, pr::Span, const pr::Qkv& in) {
    if (layer + 1 < session.cache().options().layers) return;
    weights = pr::attention_weights(cpu, in.q.tokens({last, last + 1}), in.k, prompt.sequence().angles(),
                                    {.slot = last})
                  .colwise()
                  .mean();
  };
  session.read(prompt, {.observe = observe});

  const vlm::Picture& image = prompt.pictures().front();
  const pr::Grid grid = pr::grid_of(image.frames[0].size(), prompt.sequence().convention().pictures);
  return cv::Mat_<float>(grid.rows, grid.columns, &weights[image.slots.begin]).clone();
}

struct Reply {
  vlm::Prompt prompt;
  std::string text;
  double probability;
  cv::Mat_<float> attention;
};

Reply reply_of(const vlm::Model& model, const cv::Mat& image, const std::string& question) {
  vlm::Chat chat(model);
  const vlm::Answer answer = chat.ask({image, question}, {.max_tokens = 1});  // an answer is one token
  const vlm::Prompt prompt = chat.session().prompt();
  return {prompt, pr::cli::printable(answer.text), std::exp(answer.logprobs[0]),
          last_attention(chat.session(), prompt)};
}

/// Prints a reply, and returns its half of the figure.
cv::Mat present(std::string_view title, const Reply& reply, const cv::Mat& image) {
  double most = 0;
  cv::Point cell;
  cv::minMaxLoc(reply.attention, nullptr, &most, nullptr, &cell);
  fmt::print("  {:<16} {:<16} {:>10.0f}%   row {}, column {} ({:.0f}%)\n", title, reply.text,
             100 * reply.probability, cell.y, cell.x, 100 * most);
  cv::Mat panel = draw_spotlight(image, reply.attention);
  add_caption(panel, fmt::format("{}: \"{}\"", title, reply.text));
  return panel;
}

}  // namespace

void show_scene(const std::string& file, const std::string& question, const std::string& out) {
  pr::require(!question.empty() && question.size() <= kMaxQuestionBytes,
              "--ask has {} bytes, but needs 1 to {}", question.size(), kMaxQuestionBytes);
  const cv::Mat image = pr::read_image(file);
  const std::filesystem::path folder = POLYROPE_EXAMPLES "/scenes";
  const auto model = vlm::Model::load(folder / "model", {.precision = pr::Type::kF32});
  const Reply trained = reply_of(model, image, question);
  const Reply swapped =
      reply_of(model.with_convention(pr::Convention::load(folder / "swapped.json")), image, question);

  fmt::print("A tiny trained Qwen3-VL reads a scene of {} rows of {} tokens, and then a question.\n",
             trained.attention.rows, trained.attention.cols);
  const pr::Span cells = trained.prompt.pictures().front().slots;
  print_positions(trained.prompt.sequence(), cells, {cells.end, trained.prompt.tokens()});

  fmt::print("\n{}\n  {:<16} {:<16} probability   attends most to\n", pr::cli::printable(question), "",
             "answer");
  cv::Mat figure = present("As trained", trained, image);
  cv::copyMakeBorder(figure, figure, 0, 0, 0, 16, cv::BORDER_CONSTANT);
  cv::hconcat(figure, present("h and w swapped", swapped, image), figure);
  add_caption(figure, fmt::format("\"{}\" Bright cells are where the last layer attends.", question));
  pr::write_image(out, figure);

  fmt::print("\nWrote {}: where the question's last token attends in the last layer.\n",
             pr::cli::printable(out));
  fmt::print(
      "Try --ask \"What is left of / right of / above / below the COLOUR SHAPE?\"; it knows nothing else.\n"
      "For left of and above, it attends to the named object, whose token has already seen those "
      "neighbours.\n");
}

}  // namespace demo
