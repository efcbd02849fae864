#include "tools/measure/lengths.h"

#include <algorithm>
#include <cmath>
#include <functional>
#include <numeric>

#include "base/naming_file.h"
#include "tools/common/forecast_notice.h"
#include "tools/measure/plain_text.h"

namespace polyrope::cli {
namespace {

/// How a result differs from that with everything in f32.
struct Comparison {
  double f32_perplexity;
  double agreement;
  double divergence;
};

struct Results {
  Result asked;
  std::optional<Comparison> comparison;
};

double share_alike(const Ids& a, const Ids& b) {
  const double alike = std::inner_product(a.begin(), a.end(), b.begin(), 0.0, std::plus(), std::equal_to());
  return alike / static_cast<double>(a.size());
}

/// Replaces the word `fit` by the length over the trained length, or by 1 if that is less.
std::string fitted(std::string scaling, Index length, double trained) {
  if (const std::size_t at = scaling.find("fit"); at != std::string::npos) {
    scaling.replace(at, 3, fmt::format("{}", std::max(static_cast<double>(length) / trained, 1.0)));
  }
  return scaling;
}

/// A row of the table.
struct Run {
  std::string design;
  std::string scaling;
  vlm::Model model;
  /// An earlier run of the same trial that rotates and places alike, so that its results serve.
  std::optional<std::size_t> same_as;
};

class LengthExperiment {
 public:
  LengthExperiment(const ComparisonFlags& compared, const LengthFlags& flags)
      : compared_(compared), load_(compared.load), flags_(flags), lengths_(flags.lengths) {}

  void run() {
    const auto [folder, designs] =
        compared_.locate([&](const Design& design) { return compared_.variants.splits_of(design); });
    const vlm::Model model = load_.load(folder);
    trained_ = compared_.variants.common.trained_length.value_or(model.convention().trained_length);
    require(trained_ > 0, "{} does not state its trained length (max_position_embeddings)", load_.model);
    if (lengths_.empty()) {
      for (const double times : {0.5, 1.0, 2.0, 4.0}) lengths_.push_back(std::lround(times * trained_));
    }

    // Everything is built, and so checked, before the first long run.
    const Ids text = read_text(model.tokenizer());
    for (const Index length : lengths_) {
      trials_.emplace_back(make_trial(model.tokenizer(), text, length, flags_.trial),
                           runs_at(length, model, designs));
    }
    if (flags_.against_f32) {
      f32_model_ = model.precision() == Type::kF32
                       ? model
                       : vlm::Model::load(folder, {.precision = Type::kF32,
                                                   .cpu = load_.options.cpu,
                                                   .default_processor = load_.options.default_processor});
    }

    if (!load_.quiet) announce(forecast(model), "give fewer or shorter --lengths, or one --scaling");
    Json rows = Json::array();
    if (!load_.json) print_heading();
    for (const auto& [trial, runs] : trials_) {
      std::vector<Results> done;
      for (const Run& each : runs) {
        done.push_back(each.same_as ? done[*each.same_as] : measure(each.model, trial));
        rows.push_back(report(std::ssize(trial.ids), each, done.back()));
      }
    }
    if (load_.json)
      fmt::print(
          "{}\n",
          to_text({{"trained_length", trained_}, {"scored_tokens", flags_.trial.scored}, {"results", rows}}));
  }

 private:
  std::vector<std::string> scalings() const {
    // A convention's file has a scaling, which the defaults would override.
    if (!compared_.variants.scalings.empty() || !compared_.conventions.empty())
      return or_own(compared_.variants.scalings);
    return {"none", "linear:fit", "ntk:fit", "yarn:fit", "tiered"};
  }

  /// For each design, a run for each scaling.
  std::vector<Run> runs_at(Index length, const vlm::Model& model, const std::vector<Design>& designs) const {
    const auto table_of = [&](const Run& each) { return each.model.convention().table({.length = length}); };
    std::vector<Run> runs;
    for (const Design& design : designs) {
      const std::size_t first = runs.size();
      for (const std::string& scaling : scalings()) {
        const Design scaled =
            scaling == kOwn
                ? design
                : design.changed({.scaling = fitted(scaling, length, design.convention.trained_length)});
        Run next{design.full_name(), scaling, model.with_convention(scaled.convention)};
        const auto same = std::ranges::find(runs.begin() + first, runs.end(), table_of(next), table_of);
        if (same != runs.end()) next.same_as = same - runs.begin();
        runs.push_back(std::move(next));
      }
    }
    return runs;
  }

  /// Of all the runs together.
  vlm::Forecast forecast(const vlm::Model& model) const {
    std::vector<vlm::Session> sessions;
    sessions.emplace_back(model, load_.session);
    if (f32_model_) sessions.emplace_back(*f32_model_);
    vlm::Forecast all;
    for (const auto& [trial, runs] : trials_) {
      vlm::Prompt prompt(model.convention());
      prompt.add_tokens(trial.ids);
      const Index count = std::ranges::count_if(runs, [](const Run& each) { return !each.same_as; });
      for (vlm::Session& session : sessions) {
        const vlm::Forecast one = session.forecast(prompt);
        all.tokens += one.tokens * count;
        if (one.seconds) all.seconds = all.seconds.value_or(0) + *one.seconds * count;
      }
    }
    return all;
  }

  /// As many of the text's first tokens as the longest trial could use.
  Ids read_text(const Tokenizer& tokenizer) const {
    const std::string text = read_plain_text(flags_.text);
    Ids ids = naming_file(flags_.text, [&] { return tokenizer.encode(text); });
    const Index longest = *std::max_element(lengths_.begin(), lengths_.end());
    require(std::ssize(ids) >= longest, "{}: the text has {} tokens, but the longest length is {}",
            flags_.text, ids.size(), longest);
    ids.resize(longest);
    return ids;
  }

  Results measure(const vlm::Model& model, const Trial& trial) const {
    Result asked = score(model, load_.session, trial, load_.progress(), flags_.against_f32);
    if (!f32_model_) return {asked};
    const Result f32 =
        score(f32_model_->with_convention(model.convention()), {}, trial, load_.progress(), true);
    const Comparison comparison{f32.perplexity, share_alike(asked.greedy, f32.greedy),
                                divergence(f32, asked)};
    asked.predictions = {};
    return {asked, comparison};
  }

  bool names_designs() const {
    return !compared_.conventions.empty() || !compared_.variants.sections.empty();
  }

  void print_heading() const {
    fmt::print("{}| Tokens | x trained | Scaling | Perplexity | Keys found | Earliest to latest |{}\n",
               names_designs() ? "| Design " : "",
               flags_.against_f32 ? " Perplexity in f32 | Greedy tokens as in f32 | KL from f32 |" : "");
    fmt::print("{}|--:|--:|---|--:|--:|---|{}\n", names_designs() ? "|---" : "",
               flags_.against_f32 ? "--:|--:|--:|" : "");
  }

  /// Prints a row of the table as soon as it is known, and returns it as JSON.
  Json report(Index length, const Run& run, const Results& results) const {
    const Result& result = results.asked;
    const auto found = std::count(result.found.begin(), result.found.end(), true);
    Json row{{"length", length},
             {"scaling", run.scaling},
             {"perplexity", result.perplexity},
             {"keys_found", found},
             {"found", result.found}};
    if (names_designs()) row["design"] = run.design;
    std::string comparison;
    if (results.comparison) {
      const auto [f32_perplexity, agreement, kl] = *results.comparison;
      row["f32_perplexity"] = f32_perplexity;
      row["greedy_agreement"] = agreement;
      row["kl_divergence"] = kl;
      comparison = fmt::format(" {:.2f} | {:.1f}% | {:.2g} |", f32_perplexity, 100 * agreement, kl);
    }
    if (!load_.json) {
      std::string each;
      for (const bool one : result.found) each += one ? '+' : '-';
      if (names_designs()) fmt::print("| {} ", printable(run.design));
      fmt::print("| {} | {:.3g} | {} | {:.2f} | {} of {} | `{}` |{}\n", length,
                 static_cast<double>(length) / trained_, printable(run.scaling), result.perplexity, found,
                 flags_.trial.keys, each, comparison);
      flush_output();
    }
    return row;
  }

  const ComparisonFlags& compared_;
  const LoadFlags& load_;
  const LengthFlags& flags_;
  std::vector<Index> lengths_;
  double trained_ = 0;
  std::vector<std::pair<Trial, std::vector<Run>>> trials_;
  std::optional<vlm::Model> f32_model_;
};

}  // namespace

void LengthFlags::add_to(CLI::App& program) {
  program.add_option("--lengths", lengths, "In tokens. Default: 0.5, 1, 2 and 4 times the trained length")
      ->delimiter(',')
      ->check(CLI::Range(Index{1}, kDefaultTokenLimit).description(""));
  program.add_option("--scored", trial.scored, "The last tokens of text, whose perplexity is taken")
      ->check(CLI::PositiveNumber.description(""))
      ->capture_default_str();
  program.add_option("--keys", trial.keys, "Pass keys in each prompt, at even depths")
      ->check(CLI::Range(0, TrialOptions::kMaxKeys))
      ->capture_default_str();
  program.add_option("--seed", trial.seed, "Chooses the keys")->capture_default_str();
  program.add_flag("--against-f32", against_f32,
                   "Run again with weights, attention and cache in f32, and compare the predictions");
}

void measure_lengths(const ComparisonFlags& compared, const LengthFlags& flags) {
  LengthExperiment(compared, flags).run();
}

}  // namespace polyrope::cli
