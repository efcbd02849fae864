#include <bit>
#include <cmath>
#include <cstring>

#include "fuzz/targets.h"

namespace polyrope::fuzz {
namespace {

constexpr const char* kEdgeTexts[] = {"0",
                                      "1",
                                      "2",
                                      "3",
                                      "-1",
                                      "0.5",
                                      "1e-9",
                                      "1e-320",
                                      "1e9",
                                      "1e18",
                                      "1e308",
                                      "-1e308",
                                      "255",
                                      "4096",
                                      "65536",
                                      "16777216",
                                      "2147483646",
                                      "2147483648",
                                      "4294967297",
                                      "9007199254740992",
                                      "4611686018427387904",
                                      "9223372036854775807",
                                      "18446744073709551615",
                                      "null",
                                      "true",
                                      "[]",
                                      "{}",
                                      "\"\"",
                                      "nan",
                                      "inf"};

const std::int64_t kEdgeWords[] = {0,
                                   1,
                                   2,
                                   3,
                                   -1,
                                   255,
                                   256,
                                   576,
                                   4096,
                                   1L << 31,
                                   1L << 53,
                                   INT64_MAX,
                                   INT64_MIN,
                                   std::bit_cast<std::int64_t>(1e308),
                                   std::bit_cast<std::int64_t>(-1e308),
                                   std::bit_cast<std::int64_t>(HUGE_VAL)};

}  // namespace

std::string with_an_edge_value(std::string input, std::minstd_rand& random) {
  const auto one_of = [&](const auto& values) { return values[random() % std::size(values)]; };
  const std::size_t from = random() % (input.size() + 1);
  // A small number in binary ends in zero bytes, which also find its place.
  const std::size_t zeros = input.find(std::string(7, '\0'), from + 1);
  const std::size_t digit = input.find_first_of("0123456789", from);
  if (zeros < digit) {
    const std::int64_t word = one_of(kEdgeWords);
    std::memcpy(&input[zeros - 1], &word, sizeof word);
  } else if (digit != std::string::npos) {
    constexpr std::string_view kInNumber = "0123456789.-";
    const std::size_t begin = input.find_last_not_of(kInNumber, digit) + 1;
    input.replace(begin, input.find_first_not_of(kInNumber, digit) - begin, one_of(kEdgeTexts));
  }
  return input;
}

}  // namespace polyrope::fuzz
