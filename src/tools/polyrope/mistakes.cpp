#include "tools/polyrope/mistakes.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>

namespace polyrope::cli {
namespace {

/// Swaps are tried among this many axes only, since their number grows with the square.
constexpr Index kMaxSwappedAxes = 8;

void set_pair_axes(Rotary& rotary, const std::vector<std::string>& pair_axes) {
  rotary.order = Order::kListed;
  rotary.sections.clear();
  rotary.pair_axes = pair_axes;
}

/// Interleaves as Qwen3-VL's reference does: the first axis gets every pair that no other axis takes. This
/// differs from Order::kInterleaved if the first axis has the smallest share.
void interleave_over_first_axis(Rotary& rotary) {
  const Index period = std::ssize(rotary.sections);
  if (period == 0) return;
  std::vector<std::string> pair_axes;
  for (Index pair = 0; pair < rotary.pairs(); ++pair) {
    const Section& section = rotary.sections[pair % period];
    pair_axes.push_back(pair < period * section.pairs ? section.axis : rotary.sections[0].axis);
  }
  set_pair_axes(rotary, pair_axes);
}

class Catalogue {
 public:
  Catalogue(const Engine& model, const Evidence& evidence) : model_(model), evidence_(evidence) {}

  std::vector<Mistake> mistakes;

  void add_other_layers(const Convention& convention) {
    const auto add_table = [&](std::optional<int> layer) {
      const Engine other(convention, {.layer = layer});
      add(Mistake::kTable, "other_layer",
          layer ? fmt::format("it uses the table of layer {}", *layer) : "it uses the model's main table",
          [other](Engine& engine) {
            engine.rotary = other.rotary;
            engine.scaling = other.scaling;
          });
    };
    add_table(std::nullopt);
    for (const LayerGroup& group : convention.layer_groups) add_table(group.layers.front());
  }

  void add_widths() {
    const int head_dim = model_.rotary.head_dim, rotated = 2 * model_.rotary.pairs();
    const std::string whole = fmt::format("all {} channels rotate, not just {}", head_dim, rotated);
    for (const bool in_proportion : {true, false}) {
      add(Mistake::kWidth, "full_width", whole, [=](Engine& engine) {
        Rotary& rotary = engine.rotary;
        rotary.width.reset();
        rotary.first_channel = 0;
        int left = rotary.pairs();
        for (Section& section : rotary.sections) {
          if (in_proportion) section.pairs = section.pairs * head_dim / rotated;
          left -= section.pairs;
        }
        if (!rotary.sections.empty()) rotary.sections[0].pairs += left;
      });
    }
    const int first = model_.rotary.first_channel == 0 ? head_dim - rotated : 0;
    add(Mistake::kWidth, "wrong_channels",
        fmt::format("the channels that rotate begin at {}, not {}", first, model_.rotary.first_channel),
        [=](Engine& engine) {
          engine.rotary.width = rotated;
          engine.rotary.first_channel = first;
        });
  }

  void add_splits() {
    if (model_.rotary.sections.size() < 2) return;
    const std::string blocked = "the axes take their pairs in blocks, but the model interleaves them";
    const std::string interleaved = "the axes' pairs are interleaved, but the model gives each a block";
    if (model_.rotary.order == Order::kBlocked) {
      add(Mistake::kSplit, "interleaved_for_blocked", interleaved,
          [](Engine& engine) { interleave_over_first_axis(engine.rotary); });
      add(Mistake::kSplit, "interleaved_for_blocked", interleaved,
          [](Engine& engine) { engine.rotary.order = Order::kInterleaved; });
    } else {
      add(Mistake::kSplit, "blocked_for_interleaved", blocked,
          [](Engine& engine) { engine.rotary.order = Order::kBlocked; });
    }
  }

  void add_ladders() {
    const Rotary& own = model_.rotary;
    for (const double base : {1e2, 1e4, 1e5, 5e5, 1e6, 5e6, 1e7}) {
      add(Mistake::kLadder, "wrong_base", fmt::format("the base is {}, not {}", base, own.base),
          [base](Engine& engine) { engine.rotary.base = base; });
    }
    add(Mistake::kLadder, "wrong_ladder", "the axes share one ladder of frequencies, unlike the model's",
        [](Engine& engine) { engine.rotary.ladder = Ladder::kShared; });
    add(Mistake::kLadder, "wrong_ladder", "each axis has a whole ladder of frequencies, unlike the model's",
        [](Engine& engine) { engine.rotary.ladder = Ladder::kPerAxis; });
  }

  void add_pairings() {
    const auto words = [&](Pairing pairing) {
      if (pairing == Pairing::kHalf) return fmt::format("channel k with k + {}", model_.rotary.pairs());
      return std::string(pairing == Pairing::kAdjacent ? "channel 2k with 2k + 1"
                                                       : "the two halves of each axis's block");
    };
    for (const Pairing pairing : {Pairing::kHalf, Pairing::kAdjacent, Pairing::kHalfPerAxis}) {
      add(Mistake::kPairing, "wrong_pairing",
          fmt::format("it pairs {}, but the model pairs {}", words(pairing), words(model_.rotary.pairing)),
          [pairing](Engine& engine) { engine.rotary.pairing = pairing; });
    }
  }

  void add_scalings() {
    const Scaling& own = model_.scaling;
    const std::string_view type = name_of(own.type_for(model_.lengths.trained));
    add(Mistake::kScaling, "missing_scaling", fmt::format("the {} scaling is not applied", type),
        [](Engine& engine) { engine.scaling = {.type = Scaling::kNone}; });
    add(Mistake::kScaling, "wrong_scaling",
        fmt::format("every frequency is divided by {}, in place of the {} scaling", own.factor, type),
        [factor = own.factor](Engine& engine) {
          if (factor != 1) engine.scaling = {.type = Scaling::kLinear, .factor = factor};
        });
    add(Mistake::kScaling, "wrong_scaling",
        fmt::format("the ends of YaRN's ramp are {}, unlike the model's",
                    own.truncate ? "not rounded" : "rounded to whole pairs"),
        [](Engine& engine) { engine.scaling.truncate = !engine.scaling.truncate; });
  }

  void add_gains() {
    const double own = model_.table().value().gain, seen = evidence_.gain();
    add(Mistake::kGain, "missing_gain", fmt::format("the scaling's gain of {:.6g} is not applied", own),
        [](Engine& engine) { engine.gain = 1; });
    constexpr double kDistinct = 0.005;
    if (seen == 0 || std::abs(seen - 1) < kDistinct || std::abs(seen / own - 1) < kDistinct) return;
    add(Mistake::kGain, "wrong_gain", fmt::format("the gain is {:.4g}, not {:.4g}", seen, own),
        [seen](Engine& engine) { engine.gain = seen; });
  }

  void add_axes() {
    const std::vector<std::string>& names = model_.rotary.axes;
    const Index axes = std::min(std::ssize(names), kMaxSwappedAxes);
    const auto add_reading = [&](const char* name, const std::string& text,
                                 const std::vector<Index>& columns) {
      add(Mistake::kAxes, name, text, [columns](Engine& engine) { engine.reading.columns = columns; });
    };
    for (Index a = 0; a < axes; ++a) {
      add_reading("one_dimensional", fmt::format("the positions are 1-D: every axis reads {}", names[a]),
                  std::vector(names.size(), a));
      for (Index b = a + 1; b < axes; ++b) {
        std::vector<Index> columns = model_.reading.columns;
        std::swap(columns[a], columns[b]);
        add_reading("swapped_axes", fmt::format("the axes {} and {} are swapped", names[a], names[b]),
                    columns);
      }
    }
    if (axes == 3) {
      for (const std::vector<Index>& order : {std::vector<Index>{1, 2, 0}, {2, 0, 1}}) {
        add_reading("swapped_axes",
                    fmt::format("the axes {} read the positions of {}, {}, {}", fmt::join(names, ", "),
                                names[order[0]], names[order[1]], names[order[2]]),
                    order);
      }
    }
    for (const double first : {evidence_.positions()(0, 0), 0.0}) {
      // For a 1-D model, counting from the first position changes nothing, and counting from 0 is an offset.
      if (axes == 1 && counts_tokens()) break;
      add(Mistake::kAxes, "one_dimensional",
          fmt::format("the positions are 1-D: they count tokens from {}", first),
          [first](Engine& engine) { engine.reading.count_from = first; });
    }
  }

  void add_offsets() {
    const Coordinates& given = evidence_.positions();
    for (const double offset : {1.0, -1.0, -given.minCoeff()}) {
      add(Mistake::kOffset, "shifted_positions", fmt::format("every position is off by {:+}", offset),
          [offset](Engine& engine) { engine.reading.offset = offset; });
    }
    if (given == given.array().floor().matrix()) return;
    add(Mistake::kOffset, "truncated_positions", "fractional positions are cut to whole numbers",
        [](Engine& engine) { engine.reading.truncated = true; });
  }

  void add_angle_factors() {
    const auto add_angle_factor = [&](const char* name, const char* text, double times) {
      const double gain = std::pow(model_.table().value().gain, std::abs(times));
      add(Mistake::kAngle, name, text, [times, gain](Engine& engine) {
        engine.reading.factor = times;
        if (times != -1) engine.gain = gain;
      });
    };
    add_angle_factor("not_rotated", "nothing is rotated", 0);
    add_angle_factor("reversed", "the pairs rotate the wrong way: the sine has the wrong sign", -1);
    add_angle_factor("rotated_twice", "the rotation is applied twice", 2);
  }

  /// Each subset of the four steps, the smallest first.
  void add_roundings(Type type, double exact_up_to) {
    const Coordinates& given = evidence_.positions();
    const bool exact_positions =
        given.cwiseAbs().maxCoeff() <= exact_up_to && given == given.array().floor().matrix();
    for (const int steps : {1, 2, 4, 8, 3, 5, 6, 9, 10, 12, 7, 11, 13, 14, 15}) {
      const Rounding rounding{type, (steps & 1) != 0, (steps & 2) != 0, (steps & 4) != 0, (steps & 8) != 0};
      // The bound for a 16-bit tensor allows for cosines and sines that are as coarse.
      const bool allowed = evidence_.precision() == type || evidence_.precision() == Type::kBf16;
      if ((rounding.positions && exact_positions) || (rounding.cos_sin && allowed)) continue;
      std::vector<std::string_view> what;
      if (rounding.frequencies) what.emplace_back("the frequencies");
      if (rounding.positions) what.emplace_back("the positions");
      if (rounding.angles) what.emplace_back("the angles");
      if (rounding.cos_sin) what.emplace_back("the cosines and sines");
      add(Mistake::kPrecision, fmt::format("{}_{}", name_of(type), steps == 8 ? "cos_sin" : "angles"),
          fmt::format("low precision: {} are rounded to {}", fmt::join(what, " and "), name_of(type)),
          [rounding](Engine& engine) { engine.rounding = rounding; });
    }
  }

 private:
  bool counts_tokens() const {
    const auto first_axis = evidence_.positions().col(0).array();
    const Index steps = first_axis.size() - 1;
    return (first_axis.tail(steps) - first_axis.head(steps) == 1).all();
  }

  /// Leaves out what cannot be done to this model, changes nothing, or is listed already.
  void add(Mistake::Kind kind, const std::string& name, const std::string& description,
           const std::function<void(Engine&)>& apply) {
    Engine mistaken = model_;
    apply(mistaken);
    const auto same = [&](const Engine& other) { return same_rotation(mistaken, other); };
    if (!mistaken.table() || same(model_) || std::any_of(listed_.begin(), listed_.end(), same)) return;
    listed_.push_back(mistaken);
    mistakes.push_back({kind, name, description, apply});
  }

  const Engine& model_;
  const Evidence& evidence_;
  std::vector<Engine> listed_;
};

}  // namespace

std::vector<Mistake> possible_mistakes(const Convention& convention, const Engine& model,
                                       const Evidence& evidence) {
  Catalogue catalogue(model, evidence);
  catalogue.add_other_layers(convention);
  if (model.rotary.pairs() == 0) return catalogue.mistakes;
  catalogue.add_widths();
  catalogue.add_splits();
  catalogue.add_ladders();
  catalogue.add_pairings();
  catalogue.add_scalings();
  catalogue.add_gains();
  catalogue.add_axes();
  catalogue.add_offsets();
  catalogue.add_angle_factors();
  catalogue.add_roundings(Type::kBf16, 256);
  catalogue.add_roundings(Type::kF16, 2048);
  return catalogue.mistakes;
}

std::optional<Mistake> infer_split(const Engine& model, const Evidence& evidence) {
  const std::vector<std::string>& axes = model.rotary.axes;
  if (axes.size() < 2) return std::nullopt;
  std::vector<std::string> pair_axes(model.rotary.pairs()), shown = pair_axes;
  for (const std::string& axis : axes) {
    Engine uniform = model;
    set_pair_axes(uniform.rotary, std::vector(pair_axes.size(), axis));
    if (!uniform.table()) return std::nullopt;
    const std::vector<Index> wrong = evidence.departure(uniform, Fit::kWithF32Angles).pairs;
    for (Index pair = 0; pair < std::ssize(pair_axes); ++pair) {
      if (std::binary_search(wrong.begin(), wrong.end(), pair)) continue;
      shown[pair] = pair_axes[pair].empty() ? axis : "?";
      pair_axes[pair] = axis;
    }
  }
  if (std::ranges::contains(pair_axes, "")) return std::nullopt;
  return Mistake{
      Mistake::kSplit, "wrong_split",
      fmt::format("the pairs follow other axes than the model's (? fits several): {}", fmt::join(shown, " ")),
      [pair_axes](Engine& engine) { set_pair_axes(engine.rotary, pair_axes); }};
}

}  // namespace polyrope::cli
