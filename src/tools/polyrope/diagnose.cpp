#include <fmt/ranges.h>

#include <map>

#include "base/require.h"
#include "tools/common/tensor_files.h"
#include "tools/polyrope/diagnosis.h"
#include "tools/polyrope/subcommands.h"

namespace polyrope::cli {
namespace {

/// How to make an input that tells more.
std::string advice_for(const Diagnosis& diagnosis, const Evidence& evidence) {
  const Coordinates& positions = evidence.positions();
  if (diagnosis.explanations.empty()) {
    return "Check --model, --tower and --layer, and that nothing but the rotation, such as a norm, lies "
           "between the two tensors.";
  }
  if (diagnosis.explanations.size() == 1 && diagnosis.not_ruled_out.empty()) return "";
  if (positions.isZero(0)) return "Every position is 0, where nothing rotates. Use later tokens.";
  if (positions.cols() > 1 && positions.rowwise().minCoeff() == positions.rowwise().maxCoeff()) {
    return "All axes have the same positions, as in text. Use a prompt with an image that is not square.";
  }
  return fmt::format("To tell more, use random queries{}, with larger positions that differ on every axis.",
                     evidence.precision() == Type::kF32 ? "" : " in f32");
}

/// "0-15, 40, 42-63", cut short if it is long.
std::string as_runs(const std::vector<Index>& rising) {
  constexpr std::size_t kMaxRuns = 8;
  std::vector<std::string> runs;
  for (std::size_t first = 0, last = 0; first < rising.size(); first = ++last) {
    if (runs.size() == kMaxRuns)
      return fmt::format("{}, ... ({} in all)", fmt::join(runs, ", "), rising.size());
    while (last + 1 < rising.size() && rising[last + 1] == rising[last] + 1) ++last;
    runs.push_back(first == last ? fmt::to_string(rising[first])
                                 : fmt::format("{}-{}", rising[first], rising[last]));
  }
  return runs.empty() ? "none" : fmt::to_string(fmt::join(runs, ", "));
}

void print_mistakes(const std::vector<Mistake>& mistakes) {
  for (const Mistake& each : mistakes) fmt::print("  {}: {}\n", each.name, printable(each.description));
}

void print_diagnosis(const Diagnosis& diagnosis, const Evidence& evidence, const std::string& model) {
  const std::map<std::string_view, std::string_view> headlines{
      {"match", "The rotation matches {}, within the rounding of {}."},
      {"inconclusive", "The rotation matches {} within the rounding of {}, but so would no rotation at all."},
      {"mistake", "The rotation does not match {}. Within the rounding of {}, this explains it:"},
      {"ambiguous", "The rotation does not match {}. Within the rounding of {}, each of these explains it:"},
      {"unexplained",
       "The rotation does not match {} within the rounding of {}, and no known mistake, nor any "
       "two, explain it."}};
  fmt::print("{}\n", fmt::format(fmt::runtime(headlines.at(diagnosis.verdict())), printable(model),
                                 name_of(evidence.precision())));
  for (const Explanation& explanation : diagnosis.explanations) {
    if (&explanation != diagnosis.explanations.data()) fmt::print("or\n");
    print_mistakes(explanation);
  }
  const Departure& departure = diagnosis.departure;
  fmt::print("Relative error: {:.2g}\n", departure.relative_error);
  if (!departure.tokens.empty()) {
    fmt::print("Wrong tokens: {}\nWrong heads: {}\nWrong pairs: {}{}\n", as_runs(departure.tokens),
               as_runs(departure.heads), as_runs(departure.pairs),
               departure.other_channels ? "; channels that should not rotate have changed" : "");
  }
  if (!diagnosis.not_ruled_out.empty()) fmt::print("This input cannot rule out:\n");
  print_mistakes(diagnosis.not_ruled_out);
  if (const std::string advice = advice_for(diagnosis, evidence); !advice.empty()) fmt::print("{}\n", advice);
}

void print_diagnosis_json(const Diagnosis& diagnosis, const Evidence& evidence, const std::string& model) {
  const auto listed = [](const std::vector<Mistake>& mistakes) {
    Json list = Json::array();
    for (const Mistake& each : mistakes)
      list.push_back({{"name", each.name}, {"description", each.description}});
    return list;
  };
  Json explanations = Json::array();
  for (const Explanation& explanation : diagnosis.explanations) {
    if (!explanation.empty()) explanations.push_back(listed(explanation));
  }
  const Departure& departure = diagnosis.departure;
  fmt::print("{}\n", to_text({{"model", model},
                              {"verdict", diagnosis.verdict()},
                              {"explanations", explanations},
                              {"not_ruled_out", listed(diagnosis.not_ruled_out)},
                              {"advice", advice_for(diagnosis, evidence)},
                              {"precision", name_of(evidence.precision())},
                              {"relative_error", departure.relative_error},
                              {"wrong",
                               {{"tokens", departure.tokens},
                                {"heads", departure.heads},
                                {"pairs", departure.pairs},
                                {"other_channels", departure.other_channels}}}}));
}

struct Diagnose {
  ModelFlags model;
  std::string in;
  std::optional<std::string> out;
  std::string before_name = "q";
  std::optional<std::string> after_name;
  bool json = false;

  void add_to(CLI::App& command) {
    model.add_to(command);
    command.add_option("--before", before_name, "The name of the unrotated tensor")->capture_default_str();
    command.add_option("--after", after_name, "That of the rotated one. Default: q_rotated, or q in ROTATED");
    add_json_flag(command, json);
    command
        .add_option(
            "IN", in,
            "Safetensors with q and q_rotated as [token, head, channel], and positions as [token, axis]")
        ->required();
    command.add_option("ROTATED", out, "Holds the rotated tensor, if IN does not");
  }

  void run() const {
    const TensorInput input(model, in);
    const Safetensors rotated = out ? Safetensors(*out) : input.file;
    const std::string name = after_name.value_or(out ? before_name : before_name + "_rotated");
    require(out || after_name || rotated.contains(name),
            "{}: there is no tensor '{}'; name the rotated one with --after, or give its file too", in, name);
    const ConstView before = input.rotatable(before_name), after = rotated.view(name);
    require(before.tokens() > 0 && before.heads() > 0, "{}: '{}' is empty", in, before_name);
    require(before.shape() == after.shape(), "{}: '{}' has the shape {}, but must have that of '{}': {}",
            rotated.file().string(), name, rotated.at(name).shape, before_name,
            input.file.at(before_name).shape);
    const Index tables = input.convention.table(input.table).heads();
    require(before.heads() % tables == 0,
            "{}: '{}' has {} heads, but needs a multiple of the model's {} tables", in, before_name,
            before.heads(), tables);
    require_finite(input.file, before_name);
    require_finite(rotated, name);

    const Engine own(input.convention, input.table);
    const Evidence evidence(before, after, input.positions, own);
    (json ? print_diagnosis_json : print_diagnosis)(diagnose(input.convention, own, evidence), evidence,
                                                    input.convention.name);
  }
};

}  // namespace

void add_diagnose(CLI::App& program) {
  add_command<Diagnose>(program, "diagnose", "Check another engine's rotation, and name its mistake");
}

}  // namespace polyrope::cli
