#include "polyrope/safetensors.h"

#include <array>
#include <cstdint>

#include "support/refusal.h"
#include "support/scratch_folder.h"

namespace polyrope::testing {
namespace {

using ::testing::ElementsAre;

template <class Range>
std::span<const std::byte> bytes_of(const Range& values) {
  return std::as_bytes(std::span(values));
}

/// A file put together without the writer.
std::string file_with(const std::string& header, const std::string& data) {
  const std::uint64_t length = header.size();
  return std::string(reinterpret_cast<const char*>(&length), sizeof length) + header + data;
}

std::string entry(const std::string& dtype, const std::string& shape, const std::string& offsets) {
  return R"({"dtype":")" + dtype + R"(","shape":)" + shape + R"(,"data_offsets":)" + offsets + "}";
}

TEST(Safetensors, ReadsWhatItWrote) {
  const ScratchFolder folder;
  const std::array halves{Bf16(1), Bf16(2), Bf16(3)};
  const std::array<std::int64_t, 2> whole{-7, 4'000'000'000};
  const std::array<float, 12> floats{0.5F, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11};
  write_safetensors(folder / "file",
                    {{"a", stored(ConstView(halves.data(), {3, 1, 1}))},
                     {"b", {"I64", {2}, bytes_of(whole)}},
                     {"c", stored(ConstView(floats.data(), {2, 3, 2}))},
                     {"empty", {"F32", {0, 5}, {}}}},
                    {{"note", "a \"quoted\" é"}});

  const Safetensors file(folder / "file");
  EXPECT_THAT(file.names(), ElementsAre("a", "b", "c", "empty"));
  EXPECT_EQ(file.metadata().at("note"), "a \"quoted\" é");
  EXPECT_EQ(file.view("a").type(), Type::kBf16);
  EXPECT_EQ(*static_cast<const Bf16*>(file.view("a").data(2)), Bf16(3));
  EXPECT_THAT(file.numbers("b"), ElementsAre(-7, 4e9));
  EXPECT_EQ(file.view("c").shape(), (Shape{2, 3, 2}));
  EXPECT_EQ(file.matrix("c").shape(), (Shape{2, 1, 6}));
  EXPECT_EQ(*static_cast<const float*>(file.view("c").data(1, 2)), 10);
  EXPECT_EQ(file.matrix("empty").shape(), (Shape{0, 1, 5}));
  EXPECT_FALSE(file.contains("d"));
}

TEST(Safetensors, AlignsTensorsAndReadsThemAgainAfterARelease) {
  const ScratchFolder folder;
  const std::string one_and_two("\0\0\x80\x3f\0\0\0\x40", 8);
  for (int padding = 0; padding < 4; ++padding) {
    const std::string header = R"({"x":)" + entry("F32", "[2]", "[0,8]") + "}" + std::string(padding, ' ');
    const Safetensors file(folder.write("file", file_with(header, one_and_two)));
    EXPECT_EQ(reinterpret_cast<std::uintptr_t>(file.at("x").bytes.data()) % alignof(float), 0);
    EXPECT_EQ(file.matrix("x").shape(), (Shape{1, 1, 2}));
    file.release("x");
    EXPECT_THAT(file.numbers("x"), ElementsAre(1, 2));
  }
}

TEST(Safetensors, ReleaseGivesTheMemoryBack) {
  const ScratchFolder folder;
  const std::vector<std::byte> ones(8 << 20, std::byte{1});
  write_safetensors(folder / "file", {{"x", {"U8", {std::ssize(ones)}, ones}}});
  const auto resident_bytes = [] {
    Index pages = 0;
    std::ifstream("/proc/self/statm") >> pages >> pages;
    return pages * sysconf(_SC_PAGESIZE);
  };

  const Safetensors file(folder / "file");
  ASSERT_EQ(std::memcmp(file.at("x").bytes.data(), ones.data(), ones.size()), 0);
  const Index held = resident_bytes();
  file.release("x");
  EXPECT_GT(held - resident_bytes(), 6 << 20);
}

TEST(Safetensors, RefusesATensorOfAnUnknownTypeOnlyWhenItIsUsed) {
  const ScratchFolder folder;
  const std::string header =
      R"({"new":)" + entry("F4", "[6]", "[0,3]") + R"(,"x":)" + entry("F32", "[1]", "[3,7]") + "}";
  const Safetensors file(folder.write("file", file_with(header, std::string("abc\0\0\0\x40", 7))));
  EXPECT_THAT(file.numbers("x"), ElementsAre(2));
  EXPECT_THAT([&] { file.matrix("new"); }, Refuses("'new' is F4"));
  EXPECT_THAT([&] { write_safetensors(folder / "copy", {{"new", file.at("new")}}); },
              Refuses("'F4' is not supported"));
}

TEST(Safetensors, ReadsRowsInAnyTypeUntilTheFileIsCutShort) {
  const ScratchFolder folder;
  const std::array<float, 6> floats{1, 2, 3, 4, 5, 6};
  write_safetensors(folder / "file", {{"x", {"F32", {3, 2}, bytes_of(floats)}}});
  const Safetensors file(folder / "file");
  std::array<float, 4> same{};
  file.read_rows("x", 1, View(same.data(), {2, 1, 2}));
  EXPECT_THAT(same, ElementsAre(3, 4, 5, 6));
  std::array<Bf16, 2> narrow{};
  file.read_rows("x", 1, View(narrow.data(), {1, 1, 2}));
  EXPECT_THAT(narrow, ElementsAre(Bf16(3), Bf16(4)));
  EXPECT_THAT([&] { file.read_rows("x", 2, View(same.data(), {2, 1, 2})); }, Refuses("cannot fill"));
  std::filesystem::resize_file(folder / "file", 0);
  EXPECT_THAT([&] { file.read_rows("x", 0, View(same.data(), {2, 1, 2})); },
              Refuses("file: the file was cut short"));
}

TEST(Safetensors, RefusesADamagedFileByNameAndCause) {
  const ScratchFolder folder;
  const auto single = [](const std::string& tensor) { return file_with(R"({"x":)" + tensor + "}", "1234"); };
  const std::string byte_pair = entry("U8", "[2]", "[0,2]");
  const std::pair<std::string, std::string> cases[] = {
      {"", "cut short"},
      {"version https://git-lfs", "not a safetensors file"},
      {file_with("{}  ", "").substr(0, 10), "cut short"},
      {file_with("{\"x\"", ""), "not valid JSON"},
      {file_with("[]", ""), "must be a JSON object"},
      {file_with(std::string(100'000, '['), ""), "nested past the limit"},
      {file_with(R"({"__metadata__":{"a":1}})", ""), "strings to strings"},
      {single("3"), "no dtype"},
      {single(entry("F32", "[2]", "[0,8]")), "cut short"},
      {single(entry("F32", "[2]", "[0,4]")), "needs 8"},
      {single(entry("F32", "[-1]", "[0,4]")), "shape"},
      {single(entry("F32", "[1.5]", "[0,4]")), "shape"},
      {single(entry("F32", "[4611686018427387905]", "[0,4]")), "impossible shape"},
      {single(entry("F32", "[1]", "[4,0]")), "[begin, end]"},
      {single(entry("F32", "[1]", "[4]")), "[begin, end]"},
      {single(entry("F32", "[1]", "[18446744073709551612,0]")), "data_offsets"},
      {single(byte_pair), "2 bytes follow"},
      {single(byte_pair + R"(,"y":)" + byte_pair), "overlap"},
  };
  for (const auto& damaged : cases) {
    const auto open = [&] { return Safetensors(folder.write("damaged", damaged.first)); };
    EXPECT_THAT(open, ::testing::AllOf(Refuses(damaged.second), Refuses("damaged: ")));
  }
  EXPECT_THAT([&] { return Safetensors(folder / "absent"); }, Refuses("absent: No such file"));
  EXPECT_THAT([&] { return Safetensors(folder.path()); }, Refuses("not a regular file"));
}

TEST(Safetensors, RefusesATensorOfAnotherKind) {
  const ScratchFolder folder;
  const std::array<float, 4> floats{};
  write_safetensors(folder / "file", {{"bytes", {"U8", {4, 2, 2}, bytes_of(floats)}},
                                      {"flat", {"F32", {4}, bytes_of(floats)}}});
  const Safetensors file(folder / "file");
  EXPECT_THAT([&] { file.view("q"); }, Refuses("file: there is no tensor 'q'"));
  EXPECT_THAT([&] { file.view("bytes"); }, Refuses("'bytes' is U8"));
  EXPECT_THAT([&] { file.numbers("bytes"); }, Refuses("'bytes' is U8"));
  EXPECT_THAT([&] { file.view("flat"); }, Refuses("[token, head, channel]"));
}

TEST(Safetensors, WritesNothingThatItCouldNotRead) {
  const ScratchFolder folder;
  const std::array<float, 4> floats{};
  const StoredTensor too_short{"F32", {5}, bytes_of(floats)};
  EXPECT_THAT([&] { write_safetensors(folder / "file", {{"x", too_short}}); }, Refuses("needs 20"));
  EXPECT_THAT([&] { write_safetensors(folder / "file", {}, {{"note", "\xff"}}); }, Refuses("UTF-8"));
  EXPECT_THAT([&] { stored(ConstView(floats.data(), {2, 1, 2}).channels({0, 1})); }, Refuses("strides"));
  EXPECT_TRUE(std::filesystem::is_empty(folder.path()));
}

}  // namespace
}  // namespace polyrope::testing
