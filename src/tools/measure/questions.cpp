#include "tools/measure/questions.h"

#include <algorithm>
#include <cmath>
#include <set>

#include "base/bounds.h"
#include "base/naming_file.h"
#include "tools/measure/likelihood.h"
#include "tools/measure/question_file.h"
#include "vlm/chat/mentions.h"

namespace polyrope::cli {
namespace {

constexpr Index kUsualAnswerTokens = 32;

/// One design's results, with an entry for each question.
struct Marks {
  std::vector<std::string> replies;
  Eigen::ArrayX<bool> right;
  Eigen::ArrayXd log_probabilities;
};

class Examiner {
 public:
  Examiner(const LoadFlags& load, const QuestionFlags& flags)
      : load_(load), flags_(flags), questions_(read_questions(flags.file)) {}

  const std::vector<LabelledQuestion>& questions() const { return questions_; }

  Marks examine(const vlm::Model& model, const std::string& name) {
    const Index count = std::ssize(questions_);
    Marks marks{.right = Eigen::ArrayX<bool>(count), .log_probabilities = Eigen::ArrayXd(count)};
    vlm::Chat chat(model, flags_.chat);
    std::optional<vlm::Prompt> prompt;
    vlm::AnswerOptions options = flags_.answer;
    options.on_prompt = [&](const vlm::Prompt& whole, std::string_view /*warning*/) { prompt = whole; };
    const vlm::Progress progress = load_.progress();
    Index cut_short = 0;
    for (Index i = 0; i < count; ++i) {
      if (progress) progress("asking under " + name, i, count);
      const LabelledQuestion& question = questions_[i];
      chat.restart();
      const vlm::Answer answer =
          naming_file(question.place, [&] { return chat.ask(question.parts(flags_.video), options); });
      if (!answer.warning.empty() && warned_.insert(question.place).second)
        warn(question.place + ": " + answer.warning);
      const std::string reply = vlm::without_reasoning(answer.text);
      marks.replies.push_back(answer.text);
      marks.right[i] = std::ranges::any_of(question.answers, [&](const std::string& accepted) {
        return matches(reply, accepted, flags_.match);
      });
      marks.log_probabilities[i] =
          answer_log_probability(chat.session(), model.tokenizer(), *prompt, question.answers);
      if (!answer.finished && !marks.right[i]) ++cut_short;
    }
    if (progress) progress("asking under " + name, count, count);
    if (cut_short > 0)
      warn(fmt::format("under {}, --max-tokens cut {} of the wrong replies short", name, cut_short));
    return marks;
  }

 private:
  const LoadFlags& load_;
  const QuestionFlags& flags_;
  std::vector<LabelledQuestion> questions_;
  std::set<std::string> warned_;  // the questions whose warning has been shown
};

/// How a design differs from the first one on the same questions.
struct Difference {
  Index gained;
  Index lost;
  /// Of the log-probability: the mean change, and its standard error, which is NaN for one question.
  double change;
  double standard_error;
};

Difference difference(const Marks& marks, const Marks& first) {
  const Eigen::ArrayXd changes = marks.log_probabilities - first.log_probabilities;
  const auto count = static_cast<double>(changes.size());
  return {(marks.right && !first.right).count(), (first.right && !marks.right).count(), changes.mean(),
          std::sqrt((changes - changes.mean()).square().sum() / (count - 1) / count)};
}

double accuracy_of(const Marks& marks) { return marks.right.cast<double>().mean(); }

Json row_as_json(const std::string& name, const Marks& marks, const std::optional<Difference>& against_first,
                 const std::vector<LabelledQuestion>& questions) {
  Json row{{"design", name},
           {"right", marks.right.count()},
           {"accuracy", accuracy_of(marks)},
           {"log_probability", marks.log_probabilities.mean()}};
  if (against_first) {
    const auto [gained, lost, change, standard_error] = *against_first;
    row["against_first"] = {
        {"gained", gained}, {"lost", lost}, {"change", change}, {"standard_error", standard_error}};
  }
  for (Index i = 0; i < std::ssize(questions); ++i) {
    row["replies"].push_back({{"id", questions[i].id},
                              {"text", marks.replies[i]},
                              {"right", marks.right[i]},
                              {"log_probability", marks.log_probabilities[i]}});
  }
  return row;
}

void print_row(const std::string& name, const Marks& marks, const std::optional<Difference>& against_first,
               bool compares) {
  if (!against_first) {
    fmt::print("| Design | Right | Accuracy | Log-probability |{}\n",
               compares ? " Gained | Lost | Change in log-probability |" : "");
    fmt::print("|---|--:|--:|--:|{}\n", compares ? "--:|--:|--:|" : "");
  }
  fmt::print("| {} | {} of {} | {:.1f}% | {:.3f} |", printable(name), marks.right.count(), marks.right.size(),
             100 * accuracy_of(marks), marks.log_probabilities.mean());
  if (against_first) {
    const auto [gained, lost, change, error] = *against_first;
    fmt::print(" {} | {} | {:+.3f}{} |\n", gained, lost, change,
               std::isnan(error) ? "" : fmt::format(" ± {:.3f}", error));
  } else {
    fmt::print("{}\n", compares ? " | | |" : "");
  }
  flush_output();
}

}  // namespace

void QuestionFlags::add_to(CLI::App& program) {
  add_choice(program, "--match", match, {{"contains", Match::kContains}, {"exact", Match::kExact}},
             "A right reply contains an accepted answer's words (default), or has exactly those");
  answer.max_tokens = kUsualAnswerTokens;
  add_prompt_flags_to(program);
}

void measure_questions(const ComparisonFlags& compared, const QuestionFlags& flags) {
  const LoadFlags& load = compared.load;
  require_positive("--max-tokens", flags.answer.max_tokens);
  limit_image_threads(load.options.cpu);
  Examiner examiner(load, flags);
  const auto [folder, designs] =
      compared.locate([&](const Design& design) { return compared.variants.variants_of(design); },
                      [&](const std::filesystem::path& files) { vlm::check_chat(files, flags.chat); });
  const vlm::Model stock = load.load(folder);
  std::vector<vlm::Model> models;  // all are made, and so checked, before the first long run
  models.reserve(designs.size());
  for (const Design& design : designs) models.push_back(stock.with_convention(design.convention));

  std::optional<Marks> first;
  Json rows = Json::array();
  for (std::size_t i = 0; i < designs.size(); ++i) {
    const std::string name = designs[i].full_name();
    const Marks marks = examiner.examine(models[i], name);
    const auto against_first = first.transform([&](const Marks& base) { return difference(marks, base); });
    if (load.json) {
      rows.push_back(row_as_json(name, marks, against_first, examiner.questions()));
    } else {
      print_row(name, marks, against_first, designs.size() > 1);
    }
    if (!first) first = marks;
  }
  if (load.json) fmt::print("{}\n", to_text({{"questions", examiner.questions().size()}, {"results", rows}}));
}

}  // namespace polyrope::cli
