// polyrope-measure: what a scaling does to a model's perplexity and to its recall, length by length.

#include <algorithm>
#include <cmath>
#include <functional>
#include <numeric>

#include "base/mapped_file.h"
#include "base/naming_file.h"
#include "polyrope/vlm/session.h"
#include "tools/common/forecast_notice.h"
#include "tools/common/load_flags.h"
#include "tools/measure/trial.h"

namespace polyrope::cli {
namespace {

/// Without a byte-order mark, and with line feeds for line ends.
std::string plain_text(std::string_view bytes) {
  if (bytes.starts_with("\uFEFF")) bytes.remove_prefix(3);
  std::string text;
  for (; !bytes.empty(); bytes.remove_prefix(bytes.starts_with("\r\n") ? 2 : 1)) {
    text += bytes[0] == '\r' ? '\n' : bytes[0];
  }
  return text;
}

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

class Measure {
 public:
  explicit Measure(CLI::App& program) {
    load_.add_to(program);
    program.add_option("--text", text_file_, "A UTF-8 text at least as long as the longest length")
        ->required();
    program.add_option("--lengths", lengths_, "In tokens. Default: 0.5, 1, 2 and 4 times the trained length")
        ->delimiter(',')
        ->check(CLI::Range(Index{1}, kDefaultTokenLimit).description(""));
    program
        .add_option(
            "--scaling", scalings_,
            "As polyrope takes it; may be repeated. 'fit' stands for the length over the trained length, "
            "and at least 1")
        ->capture_default_str();
    program.add_option("--scored", trial_.scored, "The last tokens of text, whose perplexity is taken")
        ->check(CLI::PositiveNumber.description(""))
        ->capture_default_str();
    program.add_option("--keys", trial_.keys, "Pass keys in each prompt, at even depths")
        ->check(CLI::Range(0, TrialOptions::kMaxKeys))
        ->capture_default_str();
    program.add_option("--seed", trial_.seed, "Chooses the keys")->capture_default_str();
    program.add_flag("--against-f32", against_f32_,
                     "Run again with weights, attention and cache in f32, and compare the predictions");
    program.callback([this] { run(); });
  }

 private:
  static Scaling scaling_at(std::string text, Index length, double trained) {
    if (const std::size_t at = text.find("fit"); at != std::string::npos) {
      text.replace(at, 3, fmt::format("{}", std::max(static_cast<double>(length) / trained, 1.0)));
    }
    return Scaling::parse(text);
  }

  void run() {
    const std::string folder = load_.locate();
    const vlm::Model model = load_.load(folder);
    const double trained = model.convention().trained_length;
    require(trained > 0, "{} does not state its trained length (max_position_embeddings)", load_.model);
    if (lengths_.empty()) {
      for (const double times : {0.5, 1.0, 2.0, 4.0}) lengths_.push_back(std::lround(times * trained));
    }

    // Everything is built, and so checked, before the first long run.
    const Ids text = read_text(model.tokenizer());
    std::vector<Trial> trials;
    std::vector<vlm::Model> scaled;  // by length, then by scaling
    for (const Index length : lengths_) {
      trials.push_back(make_trial(model.tokenizer(), text, length, trial_));
      for (const std::string& scaling : scalings_) {
        Convention convention = model.convention();
        convention.scaling = scaling_at(scaling, length, trained);
        scaled.push_back(model.with_convention(convention));
      }
    }

    if (against_f32_) {
      f32_model_ = model.precision() == Type::kF32
                       ? model
                       : vlm::Model::load(folder, {.precision = Type::kF32,
                                                   .cpu = load_.options.cpu,
                                                   .default_processor = load_.options.default_processor});
    }

    if (!load_.quiet)
      announce(forecast(model, trials, scaled), "give fewer or shorter --lengths, or one --scaling");
    Json rows = Json::array();
    if (!load_.json) print_heading();
    for (const Trial& trial : trials) {
      std::vector<std::pair<RotaryTable, Results>> done;  // scalings that come to the same table run once
      for (const std::string& scaling : scalings_) {
        const vlm::Model& variant = scaled[rows.size()];
        const RotaryTable table = variant.convention().table({.length = trial.ids.size()});
        auto same =
            std::find_if(done.begin(), done.end(), [&](const auto& run) { return run.first == table; });
        if (same == done.end()) same = done.insert(same, {table, measure(variant, trial)});
        rows.push_back(report(std::ssize(trial.ids), trained, scaling, same->second));
      }
    }
    if (load_.json)
      fmt::print("{}\n",
                 to_text({{"trained_length", trained}, {"scored_tokens", trial_.scored}, {"results", rows}}));
  }

  /// Of all the runs together. `scaled` is ordered by trial, then by scaling.
  vlm::Forecast forecast(const vlm::Model& model, const std::vector<Trial>& trials,
                         std::span<const vlm::Model> scaled) const {
    std::vector<vlm::Session> sessions;
    sessions.emplace_back(model, load_.session);
    if (f32_model_) sessions.emplace_back(*f32_model_);
    vlm::Forecast all;
    for (const Trial& trial : trials) {
      vlm::Prompt prompt(model.convention());
      prompt.add_tokens(trial.ids);
      std::vector<RotaryTable> tables;
      for (const vlm::Model& variant : scaled.first(scalings_.size())) {
        const RotaryTable table = variant.convention().table({.length = trial.ids.size()});
        if (!std::ranges::contains(tables, table)) tables.push_back(table);
      }
      scaled = scaled.subspan(scalings_.size());
      for (vlm::Session& session : sessions) {
        const vlm::Forecast one = session.forecast(prompt);
        all.tokens += one.tokens * std::ssize(tables);
        if (one.seconds) all.seconds = all.seconds.value_or(0) + *one.seconds * std::ssize(tables);
      }
    }
    return all;
  }

  /// As many of the text's first tokens as the longest trial could use.
  Ids read_text(const Tokenizer& tokenizer) const {
    const MappedFile file(text_file_);
    const std::string text =
        plain_text({reinterpret_cast<const char*>(file.bytes().data()), file.bytes().size()});
    Ids ids = naming_file(text_file_, [&] { return tokenizer.encode(text); });
    const Index longest = *std::max_element(lengths_.begin(), lengths_.end());
    require(std::ssize(ids) >= longest, "{}: the text has {} tokens, but the longest length is {}",
            text_file_, ids.size(), longest);
    ids.resize(longest);
    return ids;
  }

  Results measure(const vlm::Model& model, const Trial& trial) const {
    Result asked = score(model, load_.session, trial, load_.progress(), against_f32_);
    if (!f32_model_) return {asked};
    const Result f32 =
        score(f32_model_->with_convention(model.convention()), {}, trial, load_.progress(), true);
    const Comparison comparison{f32.perplexity, share_alike(asked.greedy, f32.greedy),
                                divergence(f32, asked)};
    asked.predictions = {};
    return {asked, comparison};
  }

  void print_heading() const {
    fmt::print("| Tokens | x trained | Scaling | Perplexity | Keys found | Earliest to latest |{}\n",
               against_f32_ ? " Perplexity in f32 | Greedy tokens as in f32 | KL from f32 |" : "");
    fmt::print("|--:|--:|---|--:|--:|---|{}\n", against_f32_ ? "--:|--:|--:|" : "");
  }

  /// Prints a row of the table as soon as it is known, and returns it as JSON.
  Json report(Index length, double trained, const std::string& scaling, const Results& results) const {
    const Result& result = results.asked;
    const auto found = std::count(result.found.begin(), result.found.end(), true);
    Json row{{"length", length},
             {"scaling", scaling},
             {"perplexity", result.perplexity},
             {"keys_found", found},
             {"found", result.found}};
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
      fmt::print("| {} | {:.3g} | {} | {:.2f} | {} of {} | `{}` |{}\n", length,
                 static_cast<double>(length) / trained, printable(scaling), result.perplexity, found,
                 trial_.keys, each, comparison);
      flush_output();
    }
    return row;
  }

  LoadFlags load_;
  std::string text_file_;
  std::vector<Index> lengths_;
  std::vector<std::string> scalings_{"none", "linear:fit", "ntk:fit", "yarn:fit", "tiered"};
  TrialOptions trial_;
  bool against_f32_ = false;
  std::optional<vlm::Model> f32_model_;
};

}  // namespace
}  // namespace polyrope::cli

int main(int argc, char** argv) {  // NOLINT(bugprone-exception-escape): only the flags' own set-up can throw
  CLI::App program("Measure perplexity and pass-key retrieval for each scaling and length.",
                   "polyrope-measure");
  polyrope::cli::Measure measure(program);
  return polyrope::cli::run(program, argc, argv);
}
