#include "polyrope/table.h"

#include <array>
#include <cmath>
#include <memory_resource>
#include <vector>

#include "base/bounds.h"

namespace polyrope {

void RotaryTable::validate() const {
  require(head_dim > 0, "rotary table: head_dim is {}, but must be positive", head_dim);
  require(axes() > 0, "rotary table: frequencies has no rows, but needs one for each axis");
  require(heads() > 0 && frequencies.cols() == heads() * std::ssize(pairs),
          "rotary table: frequencies has {} columns, but needs one for each of the {} pairs of each head",
          frequencies.cols(), pairs.size());
  require(frequencies.allFinite(), "rotary table: every frequency must be finite");
  require(std::isfinite(gain) && gain > 0, "rotary table: gain is {}, but must be finite and positive", gain);
  require(std::isfinite(query_gain.beta + query_gain.offset) && query_gain.period > 0,
          "rotary table: the query gain needs a finite beta and offset and a positive period");
  require_positive("rotary table: scores.gain", scores.gain);
  require(std::isfinite(scores.cap) && scores.cap >= 0,
          "rotary table: scores.cap is {}, but must be finite and not negative", scores.cap);

  // Decode checks tables for every token, so usual heads are checked on the stack.
  std::array<std::byte, 256> stack;
  std::pmr::monotonic_buffer_resource memory(stack.data(), stack.size());
  std::pmr::vector<bool> taken(head_dim, false, &memory);
  for (const ChannelPair& pair : pairs) {
    for (const int channel : {pair.first, pair.second}) {
      require(channel >= 0 && channel < head_dim, "rotary table: channel {} is outside a head of {}", channel,
              head_dim);
      require(!taken[channel], "rotary table: channel {} is paired twice", channel);
      taken[channel] = true;
    }
  }
}

bool RotaryTable::operator==(const RotaryTable& other) const {
  return head_dim == other.head_dim && pairs == other.pairs && gain == other.gain &&
         query_gain == other.query_gain && axes() == other.axes() &&
         frequencies.cols() == other.frequencies.cols() && frequencies == other.frequencies;
}

}  // namespace polyrope
