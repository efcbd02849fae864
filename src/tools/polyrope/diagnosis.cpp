#include "tools/polyrope/diagnosis.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>

namespace polyrope::cli {
namespace {

Engine with_mistakes(Engine engine, Explanation mistakes) {
  std::stable_sort(mistakes.begin(), mistakes.end(),
                   [](const Mistake& a, const Mistake& b) { return a.kind < b.kind; });
  for (const Mistake& mistake : mistakes) mistake.apply(engine);
  return engine;
}

class Diagnostician {
 public:
  Diagnostician(const Convention& convention, const Engine& model, const Evidence& evidence)
      : model_(model), evidence_(evidence), known_(possible_mistakes(convention, model, evidence)) {}

  Diagnosis diagnose() const {
    Diagnosis diagnosis{.explanations = simplest_explanations(),
                        .departure = evidence_.departure(model_, Fit::kWithinRounding)};
    if (diagnosis.explanations.size() == 1) diagnosis.not_ruled_out = hidden_by(diagnosis.explanations[0]);
    if (diagnosis.explanations.size() > 1) sort_by_error(diagnosis.explanations);
    return diagnosis;
  }

 private:
  std::vector<Explanation> simplest_explanations() const {
    std::vector<Explanation> singles, doubles;
    for (auto first = known_.begin(); first != known_.end(); ++first) {
      singles.push_back({*first});
      for (auto second = first + 1; second != known_.end(); ++second) {
        if (first->kind != second->kind) doubles.push_back({*first, *second});
      }
    }
    for (const std::vector<Explanation>& candidates : {{Explanation()}, singles, doubles}) {
      if (std::vector<Explanation> found = best_of(candidates); !found.empty()) return found;
    }
    const std::optional<Mistake> split = infer_split(model_, evidence_);
    return split ? best_of({{*split}}) : std::vector<Explanation>();
  }

  /// Keeps the explanations that fit. Those that fit without blaming f32 angles displace the others.
  std::vector<Explanation> best_of(const std::vector<Explanation>& candidates) const {
    std::vector<Explanation> best;
    Fit best_fit = Fit::kWithF32Angles;
    for (const Explanation& candidate : candidates) {
      const Fit fit = evidence_.fit(with_mistakes(model_, candidate));
      if (fit > best_fit) continue;
      if (fit < best_fit) best.clear();
      best_fit = fit;
      if (std::ranges::none_of(best, [&](const Explanation& each) { return alike(each, candidate); })) {
        best.push_back(candidate);
      }
    }
    if (best_fit == Fit::kWithinRounding) return best;
    for (Explanation& explanation : best) {
      explanation.push_back({Mistake::kPrecision, "f32_angles",
                             fmt::format("low precision: the angles are off by over {} radians, as when they "
                                         "are formed in f32 at such positions",
                                         kHarmlessAngleError),
                             [](Engine&) {}});
    }
    return best;
  }

  void sort_by_error(std::vector<Explanation>& explanations) const {
    std::multimap<double, Explanation> by_error;
    for (const Explanation& each : explanations) {
      by_error.emplace(evidence_.departure(with_mistakes(model_, each), Fit::kNone).relative_error, each);
    }
    explanations.clear();
    for (const auto& entry : by_error) explanations.push_back(entry.second);
  }

  /// Roundings to one type count as one mistake, whichever steps they touch.
  static bool alike(const Explanation& a, const Explanation& b) {
    return std::ranges::equal(a, b, [](const Mistake& x, const Mistake& y) {
      return x.name == y.name && (x.kind == Mistake::kPrecision || x.description == y.description);
    });
  }

  std::vector<Mistake> hidden_by(const Explanation& explanation) const {
    const Engine found = with_mistakes(model_, explanation);
    const Fit fit = evidence_.fit(found);
    std::vector<Mistake> hidden;
    for (const Mistake& mistake : known_) {
      if (std::ranges::contains(explanation, mistake.kind, &Mistake::kind) ||
          std::ranges::contains(hidden, mistake.name, &Mistake::name))
        continue;
      Explanation more = explanation;
      more.push_back(mistake);
      const Engine other = with_mistakes(model_, more);
      if (!same_rotation(found, other) && evidence_.fit(other) <= fit) hidden.push_back(mistake);
    }
    return hidden;
  }

  const Engine& model_;
  const Evidence& evidence_;
  std::vector<Mistake> known_;
};

}  // namespace

std::string_view Diagnosis::verdict() const {
  if (explanations.empty()) return "unexplained";
  if (explanations.size() > 1) return "ambiguous";
  if (!explanations[0].empty()) return "mistake";
  return std::ranges::contains(not_ruled_out, "not_rotated", &Mistake::name) ? "inconclusive" : "match";
}

Diagnosis diagnose(const Convention& convention, const Engine& model, const Evidence& evidence) {
  return Diagnostician(convention, model, evidence).diagnose();
}

}  // namespace polyrope::cli
