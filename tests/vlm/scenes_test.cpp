// The trained model of examples/scenes. write_samples.py there made the questions and transformers' answers.

#include <fstream>

#include "vlm/checkpoints.h"

namespace polyrope::testing {
namespace {

const std::filesystem::path kScenes = POLYROPE_TEST_DATA "/../../examples/scenes";

std::vector<Json> held_out_questions() {
  std::ifstream file(kScenes / "held_out/questions.jsonl");
  std::vector<Json> questions;
  for (std::string line; std::getline(file, line);) questions.push_back(Json::parse(line));
  return questions;
}

vlm::Answer answer_about_scene(const vlm::Model& model, const Json& question) {
  const cv::Mat scene = read_image(kScenes / "held_out" / question["image"].get<std::string>());
  return model.generate({scene, question["prompt"].get<std::string>()}, {.max_tokens = 2});
}

double accuracy_on_scenes(const vlm::Model& model) {
  const std::vector<Json> questions = held_out_questions();
  const auto is_right = [&](const Json& question) {
    const vlm::Answer answer = answer_about_scene(model, question);
    return answer.finished && answer.text == question["answer"].get<std::string>();
  };
  return static_cast<double>(std::ranges::count_if(questions, is_right)) / questions.size();
}

vlm::Model scenes_model(std::optional<Type> precision = {}) {
  return vlm::Model::load(kScenes / "model", {.precision = precision, .cpu = {.threads = 1}});
}

vlm::Model with_h_and_w_swapped(const vlm::Model& model) {
  return model.with_convention(Convention::load(kScenes / "swapped.json"));
}

TEST(TrainedModel, AnswersAsTransformersDoes) {
  const Json expected = Json::parse(contents_of(kScenes / "held_out/expected.json"));
  const std::vector<Json> questions = held_out_questions();
  const vlm::Model own = scenes_model(Type::kF32);
  // transformers was given position_ids with the rows of h and w exchanged.
  for (const auto& [name, model] : {std::pair("own", own), std::pair("swapped", with_h_and_w_swapped(own))}) {
    ASSERT_EQ(expected.at(name).size(), questions.size());
    for (std::size_t i = 0; i < questions.size(); ++i) {
      SCOPED_TRACE(name + questions[i].dump());
      const vlm::Answer answer = answer_about_scene(model, questions[i]);
      EXPECT_EQ(model.tokenizer().decode({answer.ids.data(), 1}), expected[name][i][0].get<std::string>());
      EXPECT_NEAR(answer.logprobs[0], expected[name][i][1].get<double>(), 1e-4);
    }
  }
}

TEST(TrainedModel, AccuracyCollapsesWhenHAndWAreSwapped) {
  const vlm::Model model = scenes_model();
  EXPECT_GT(accuracy_on_scenes(model), 0.97);
  EXPECT_LT(accuracy_on_scenes(with_h_and_w_swapped(model)), 0.05);
}

TEST(TrainedModel, AnswersAFollowUpAsIfItWereAskedAlone) {
  const vlm::Model model = scenes_model();
  vlm::Chat chat(model);
  EXPECT_EQ(chat.ask({read_image(kScenes / "scene.png"), "What is left of the red circle?"}).text,
            "purple square");
  EXPECT_EQ(chat.ask({"What is right of the red square?"}).text, "nothing");
}

}  // namespace
}  // namespace polyrope::testing
