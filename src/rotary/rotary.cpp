#include "polyrope/rotary.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <span>
#include <utility>

#include "base/bounds.h"
#include "rotary/scaled_frequencies.h"

namespace polyrope {
namespace {

// Far past any model, and small enough that a mistyped size is refused before it costs memory.
constexpr int kMaxChannels = 4096;
constexpr int kMaxAxes = 64;
constexpr int kMaxTables = 256;
constexpr Index kMaxFrequencies = Index{1} << 18;

Index index_of(const std::vector<std::string>& names, const std::string& name) {
  return std::find(names.begin(), names.end(), name) - names.begin();
}

Index section_sum(std::span<const Section> sections) {
  Index sum = 0;
  for (const Section& section : sections) sum += section.pairs;
  return sum;
}

void assign_blocks(std::span<const Section> sections, std::vector<std::string>& assigned) {
  for (const Section& section : sections) assigned.insert(assigned.end(), section.pairs, section.axis);
}

// Each of n sections takes every nth pair until it has its share. Those still short take the rest in turn.
std::vector<std::string> assign_interleaved(std::span<const Section> sections) {
  std::vector<std::string> assigned(section_sum(sections));
  std::vector<Section> remaining(sections.begin(), sections.end());
  for (std::size_t pair = 0; pair < assigned.size(); ++pair) {
    Section& section = remaining[pair % remaining.size()];
    if (section.pairs == 0) continue;
    assigned[pair] = section.axis;
    --section.pairs;
  }
  std::size_t next = 0;
  for (std::string& axis : assigned) {
    for (; axis.empty(); next = (next + 1) % remaining.size()) {
      if (remaining[next].pairs == 0) continue;
      axis = remaining[next].axis;
      --remaining[next].pairs;
    }
  }
  return assigned;
}

// The axis of each column of the table.
std::vector<std::string> axis_of_each_column(const Rotary& rotary) {
  if (rotary.order == Order::kListed) return rotary.pair_axes;
  const std::span sections(rotary.sections);
  std::vector<std::string> assigned;
  if (sections.empty()) {
    assigned.assign(rotary.pairs(), rotary.axis_names().front());
  } else if (rotary.order == Order::kBlocked) {
    assign_blocks(sections, assigned);
  } else if (rotary.order == Order::kInterleaved) {
    assigned = assign_interleaved(sections);
  } else if (rotary.order == Order::kSlowestLast) {
    assigned = assign_interleaved(sections.first(sections.size() - 1));
    assign_blocks(sections.last(1), assigned);
  } else {
    for (const Section& heads : sections)
      assigned.insert(assigned.end(), heads.pairs * rotary.pairs(), heads.axis);
  }
  return assigned;
}

// Each pair's place on its frequency ladder, given the axis of each pair of one head.
std::vector<LadderStep> ladder_steps(const Rotary& rotary, std::span<const std::string> head) {
  std::map<std::string_view, int> share;
  for (const std::string& axis : head) ++share[axis];
  std::map<std::string_view, int> taken;
  std::vector<LadderStep> entries;
  for (int pair = 0; pair < std::ssize(head); ++pair) {
    LadderStep entry{.step = 1.0 * pair, .steps = 1.0 * head.size(), .pair = pair};
    const int on_axis = taken[head[pair]]++;
    if (rotary.ladder == Ladder::kPerAxis) {
      entry.step = on_axis;
      entry.steps = share[head[pair]];
    } else if (rotary.ladder == Ladder::kStaggered) {
      const auto section = std::find_if(rotary.sections.begin(), rotary.sections.end(),
                                        [&](const Section& each) { return each.axis == head[pair]; });
      entry.step = on_axis * std::ssize(rotary.sections) + (section - rotary.sections.begin());
    }
    entry.frequency = rotary.top_frequency * std::pow(rotary.base, -entry.step / entry.steps);
    entries.push_back(entry);
  }
  return entries;
}

// A frequency that the caller gave is scaled as if it stood where the shared ladder has that frequency.
LadderStep step_like(const Rotary& rotary, double frequency, int pair) {
  const double steps = rotary.pairs();
  const double step = -steps * std::log(std::abs(frequency) / rotary.top_frequency) / std::log(rotary.base);
  return {.frequency = frequency, .step = std::clamp(step, 0.0, steps), .steps = steps, .pair = pair};
}

std::vector<ChannelPair> channel_pairs(const Rotary& rotary) {
  std::vector<ChannelPair> pairs;
  const auto add_block = [&](int size) {
    const int first = rotary.first_channel + 2 * static_cast<int>(pairs.size());
    for (int pair = 0; pair < size; ++pair) pairs.push_back({first + pair, first + size + pair});
  };
  if (rotary.pairing == Pairing::kAdjacent) {
    for (int pair = 0; pair < rotary.pairs(); ++pair) add_block(1);
  } else if (rotary.pairing == Pairing::kHalfPerAxis) {
    for (const Section& section : rotary.sections) add_block(section.pairs);
  } else {
    add_block(rotary.pairs());
  }
  return pairs;
}

void require_axis(const std::vector<std::string>& axes, std::string_view field, const std::string& axis) {
  require(std::ranges::contains(axes, axis), "{} names the axis \"{}\", but the axes are {}", field, axis,
          fmt::join(axes, ", "));
}

void validate_sections(const Rotary& rotary, const std::vector<std::string>& axes) {
  for (const Section& section : rotary.sections) {
    if (section.axis != kNoAxis) require_axis(axes, "rotary.sections", section.axis);
    require(section.pairs >= 0, "rotary.sections gives {} pairs to {}, but a count cannot be negative",
            section.pairs, section.axis);
  }
  const Index sum = section_sum(rotary.sections);
  if (rotary.order == Order::kPerHead) {
    require_within("the number of heads in rotary.sections", sum, 1, kMaxTables);
  } else {
    require(rotary.sections.empty() || sum == rotary.pairs(),
            "rotary.sections add up to {} pairs, but {} channels rotate, which makes {}", sum,
            2 * rotary.pairs(), rotary.pairs());
  }
  const bool blocks = rotary.order == Order::kBlocked && !rotary.sections.empty();
  require(blocks || rotary.pairing != Pairing::kHalfPerAxis,
          "the half_per_axis pairing needs blocked sections");
  require(
      (!rotary.sections.empty() && rotary.order != Order::kPerHead) || rotary.ladder != Ladder::kStaggered,
      "the staggered ladder needs sections that count pairs");
}

void validate_list(const Rotary& rotary, const std::vector<std::string>& axes) {
  if (rotary.order != Order::kListed) {
    require(rotary.pair_axes.empty(), "rotary.pair_axes needs the listed order");
    return;
  }
  require(rotary.sections.empty(), "the listed order takes rotary.pair_axes, not rotary.sections");
  require(std::ssize(rotary.pair_axes) == rotary.pairs(),
          "rotary.pair_axes has {} entries, but needs one for each of the {} pairs", rotary.pair_axes.size(),
          rotary.pairs());
  for (const std::string& axis : rotary.pair_axes) {
    if (axis != kNoAxis) require_axis(axes, "rotary.pair_axes", axis);
  }
}

void validate_frequencies(const Rotary& rotary, const std::vector<std::string>& axes) {
  if (rotary.frequencies.empty()) return;
  require(rotary.sections.empty() && rotary.order == Order::kBlocked && rotary.ladder == Ladder::kShared,
          "rotary.frequencies replaces the sections, the order and the ladder: give one or the other");
  require(rotary.frequencies.size() == axes.size(),
          "rotary.frequencies has {} rows, but needs one for each of the {} axes", rotary.frequencies.size(),
          axes.size());
  for (const std::vector<double>& row : rotary.frequencies) {
    require(row.size() == rotary.frequencies[0].size() && !row.empty() && rotary.pairs() > 0 &&
                row.size() % rotary.pairs() == 0,
            "a row of rotary.frequencies has {} entries, but all need the same multiple of the {} pairs",
            row.size(), rotary.pairs());
    require(std::all_of(row.begin(), row.end(), [](double each) { return std::isfinite(each); }),
            "rotary.frequencies must be finite");
  }
}

}  // namespace

std::vector<std::string> Rotary::axis_names() const {
  if (!axes.empty()) return axes;
  std::vector<std::string> names;
  const auto mention = [&](const std::string& axis) {
    if (axis != kNoAxis && !std::ranges::contains(names, axis)) names.push_back(axis);
    require(names.size() <= kMaxAxes, "the rotary split names more axes than the limit of {}", kMaxAxes);
  };
  for (const Section& section : sections) mention(section.axis);
  for (const std::string& axis : pair_axes) mention(axis);
  if (names.empty()) names.emplace_back("t");
  return names;
}

void Rotary::split(std::vector<Section> new_sections, Order new_order) {
  Rotary changed = *this;
  changed.axes = axis_names();
  const bool known = std::all_of(new_sections.begin(), new_sections.end(), [&](const Section& section) {
    return section.axis == kNoAxis || std::ranges::contains(changed.axes, section.axis);
  });
  if (!known) changed.axes.clear();
  changed.sections = std::move(new_sections);
  changed.order = new_order;
  changed.pair_axes.clear();
  changed.frequencies.clear();
  changed.validate();
  *this = std::move(changed);
}

void Rotary::validate() const {
  require_within("rotary.head_dim", head_dim, 1, kMaxChannels);
  require_within("rotary.first_channel", first_channel, 0, head_dim);
  const int rotated = width.value_or(head_dim - first_channel);
  require_within("rotary.width", rotated, 0, head_dim - first_channel);
  require(rotated % 2 == 0, "rotary.width is {}, but must be even: channels rotate in pairs", rotated);
  require(std::isfinite(base) && base > 1, "rotary.base is {}, but must be finite and above 1", base);
  require_positive("rotary.top_frequency", top_frequency);
  require_positive("rotary.query_gain.period", query_gain.period);
  require(std::isfinite(query_gain.beta + query_gain.offset), "rotary.query_gain must be finite");

  const std::vector<std::string> names = axis_names();
  require_within("the number of rotary.axes", names.size(), 1, kMaxAxes);
  require_within("the number of rotary.sections", sections.size(), 0, kMaxChannels);
  for (const std::string& name : names) {
    require(!name.empty() && name != kNoAxis && std::count(names.begin(), names.end(), name) == 1,
            "rotary.axes holds \"{}\", but each axis needs a name of its own other than \"{}\"", name,
            kNoAxis);
  }
  validate_sections(*this, names);
  validate_list(*this, names);
  validate_frequencies(*this, names);
}

RotaryTable Rotary::table(const Scaling& scaling, const Lengths& lengths) const {
  validate();
  validate_scaling(scaling, pairs(), lengths.trained);
  require(std::isfinite(lengths.current), "the length is {}, but must be finite", lengths.current);
  const std::vector<std::string> names = axis_names();
  if (!scaling.axis.empty()) require_axis(names, "scaling.axis", scaling.axis);

  const std::vector<std::string> assigned = axis_of_each_column(*this);
  const Index columns = frequencies.empty() ? std::ssize(assigned) : std::ssize(frequencies[0]);
  require(columns * std::ssize(names) <= kMaxFrequencies,
          "a table of {} axes and {} columns is past the limit of {} frequencies", names.size(), columns,
          kMaxFrequencies);
  RotaryTable table{.head_dim = head_dim,
                    .pairs = channel_pairs(*this),
                    .frequencies = Eigen::MatrixXd::Zero(std::ssize(names), columns),
                    .gain = scaling_gain(scaling, lengths.trained),
                    .query_gain = query_gain};
  const auto set = [&](Index axis, Index column, const LadderStep& entry) {
    const bool stretched = scaling.axis.empty() || scaling.axis == names[axis];
    table.frequencies(axis, column) =
        stretched ? scaled_frequency(scaling, lengths, base, entry) : entry.frequency;
  };
  for (Index axis = 0; axis < std::ssize(frequencies); ++axis) {
    for (Index column = 0; column < columns; ++column) {
      set(axis, column, step_like(*this, frequencies[axis][column], static_cast<int>(column % pairs())));
    }
  }
  for (Index first = 0; frequencies.empty() && first < columns; first += pairs()) {
    const auto head = std::span(assigned).subspan(first, pairs());
    for (const LadderStep& entry : ladder_steps(*this, head)) {
      if (head[entry.pair] != kNoAxis) set(index_of(names, head[entry.pair]), first + entry.pair, entry);
    }
  }
  table.validate();
  return table;
}

}  // namespace polyrope
