#include "fuzz/targets.h"

#include <cstring>
#include <nlohmann/json.hpp>
#include <sstream>
#include <stdexcept>

#include "base/require.h"
#include "base/sealed_stream.h"
#include "layout/text.h"
#include "polyrope/cache.h"
#include "polyrope/layout_tokens.h"
#include "polyrope/patches.h"
#include "polyrope/safetensors.h"
#include "polyrope/tokenizer.h"
#include "polyrope/video.h"
#include "polyrope/vlm/chat.h"
#include "support/scratch_folder.h"
#include "tools/common/segments.h"
#include "vlm/chat/jinja/template.h"
#include "vlm/chat/json_values.h"

namespace polyrope::fuzz {
namespace {

using testing::ScratchFolder;

/// Keeps each input quick. The default is far higher.
constexpr Index kTokenLimit = 4096;

void promise(bool kept, const char* what) {
  if (!kept) throw std::logic_error(what);
}

/// A step that may be refused while the next ones go on.
template <class Step>
bool attempt(const Step& step) {
  try {
    step();
    return true;
  } catch (const Error&) {
    return false;
  }
}

std::vector<std::string_view> parts_of(std::string_view input, std::size_t count) {
  std::vector<std::string_view> parts = layout::split(input, kNextPart);
  parts.resize(count);
  return parts;
}

void write_settings(const ScratchFolder& folder, std::string_view input) {
  const std::vector<std::string_view> files = parts_of(input, std::size(kSettingsFiles));
  for (std::size_t i = 0; i < files.size(); ++i) {
    if (!files[i].empty()) folder.write(kSettingsFiles[i], files[i]);
  }
}

/// A header, a zero byte and the tensors' bytes. Without that byte near its start, a whole file.
void read_safetensors(std::string_view input) {
  std::string bytes(input);
  if (const std::uint64_t length = input.find(kNextPart); input.starts_with('{') && length < input.size()) {
    bytes.erase(length, 1).insert(0, reinterpret_cast<const char*>(&length), sizeof length);
  }
  const ScratchFolder folder;
  const Safetensors file(folder.write("file", bytes));
  for (const std::string& name : file.names()) {
    const auto read_all = [&](ConstView view) {
      const std::span<const std::byte> all = file.at(name).bytes;
      promise(stored(view).bytes.size() == all.size(), "a view covers its tensor");
    };
    const std::span<const std::byte> all = file.at(name).bytes;
    promise(bytes.find({reinterpret_cast<const char*>(all.data()), all.size()}) < bytes.size(),
            "a tensor lies in the file");
    attempt([&] { read_all(file.view(name)); });
    attempt([&] { read_all(file.matrix(name)); });
    attempt([&] { file.numbers(name); });
    file.release(name);
  }
}

void decode_a_token(KvCache& cache) {
  static Context cpu({.threads = 1});
  const CacheOptions& options = cache.options();
  Sequence prompt = cache.sequence();
  const Angles angles = prompt.angles(prompt.add(text(1)));
  const TokenMatrix<> k = TokenMatrix<>::Ones(1, options.heads * options.head_dim);
  const TokenMatrix<> v = TokenMatrix<>::Ones(1, options.heads * options.value_dim);
  TokenMatrix<> out(1, v.cols());
  const Qkv in{
      {k, options.heads}, {k, options.heads}, options.latent ? ConstView() : ConstView(v, options.heads)};
  for (Index layer = 0; layer < std::min<Index>(options.layers, 3); ++layer)
    attend(cpu, in, angles, cache.layer(layer), {out, options.heads}, {.mask = Mask::causal()});
}

/// A file with this body and a right checksum.
std::string sealed(std::string_view body, std::string_view signature) {
  std::ostringstream bytes;
  SealedWriter writer(bytes, signature);
  writer.write(std::span(body));
  writer.seal();
  return bytes.str();
}

/// It is loaded under the convention that it names.
void read_cache_body(std::string_view body) {
  std::uint64_t version_and_length[2] = {};
  require(body.size() >= sizeof version_and_length, "there is no convention");
  std::memcpy(version_and_length, body.data(), sizeof version_and_length);
  const auto convention =
      Convention::from_json(body.substr(sizeof version_and_length, version_and_length[1]));

  const ScratchFolder folder;
  KvCache cache = KvCache::load(folder.write("file", sealed(body, kCacheSignature)), convention);
  if (cache.options().heads > 16) return;  // a new page would rightly be large
  attempt([&] { decode_a_token(cache); });
  attempt([&] { cache.slide({.recent = 3, .sinks = 1}); });
  attempt([&] { decode_a_token(cache); });
}

void use_convention(const Convention& convention) {
  Convention again;
  promise(attempt([&] { again = Convention::from_json(convention.to_json()); }) && again == convention,
          "a convention round-trips");
  const Grid grid{.rows = 2, .columns = 4}, clip{.rows = 2, .columns = 4, .steps = 3};
  const std::vector<TextBox> words{{0.1, 0.2, 0.6, 0.4, 2}};
  Sequence prompt(convention, {.token_limit = kTokenLimit});
  for (const Segment& segment :
       {text(2), image(grid), boxes(words, {grid, 2}), video(clip, 0.5), video(clip, 0.5, 9), boxes(words)}) {
    attempt([&] { prompt.add(segment); });
  }
  promise(prompt.coordinates().allFinite(), "coordinates are finite");
  attempt([&] { prompt.angles({0, std::min<Index>(prompt.tokens(), 4)}, {.layer = 0}); });
  attempt([&] { convention.table({.length = 1e6}).validate(); });
  attempt([&] { grid_of(image_size({640, 480}, convention.pictures), convention.pictures); });
  attempt([&] { grid_of(frame_size({640, 480}, 8, convention.pictures), convention.pictures, 8); });
}

/// kSettingsFiles, of which the first may be a convention's own JSON.
void read_convention(std::string_view input) {
  const ScratchFolder folder;
  write_settings(folder, input);
  if (attempt([&] { use_convention(Convention::load(folder.path(), {.tower = Tower::kVision})); })) {
    attempt([&] { use_convention(Convention::load(folder.path())); });
  } else {
    use_convention(Convention::load(folder.path()));
  }
}

/// A text and a tokenizer.json.
void read_tokenizer(std::string_view input) {
  const std::vector<std::string_view> parts = parts_of(input, 2);
  const ScratchFolder folder;
  const Tokenizer tokenizer = Tokenizer::load(folder.write("file", parts[1]));
  TokenWriter writer(tokenizer);
  writer.markup(parts[0]);
  writer.text(parts[0]);
  const std::vector<TokenId> ids = writer.take();
  for (const std::span<const TokenId> some : {std::span(ids), tokenizer.opening()}) {
    for (const TokenId id : some) promise(id >= 0 && id < tokenizer.size(), "ids are in the vocabulary");
    tokenizer.decode(some);
  }
}

void read_layout_file(std::string_view input) {
  // Its length picks the screenshot, so that each kind of file meets each way of fitting.
  const LayoutOptions ways[] = {
      {}, {.size = cv::Size(800, 600)}, {.size = cv::Size(440, 1040), .orientation = 6}};
  std::vector<Layout> pages;
  if (!attempt([&] { pages = parse_pages(input, ways[input.size() % 3]); })) pages = parse_pages(input);
  static const Sequence empty(Convention::load("layout"));
  for (const Layout& page : pages) {
    for (const LayoutElement& element : page.elements) {
      promise(!element.box.empty() && (element.box & Box::of(page.size)) == element.box,
              "boxes are on the page");
      promise(element.parent < &element - page.elements.data(), "parents come first");
      promise(attempt([&] { layout::decoded(element.text + element.role + element.id); }), "text is UTF-8");
      promise(!element.click_point || element.interactive, "only what takes clicks has a click point");
    }
    promise(attempt([&] { Sequence(empty).add(boxes(text_boxes(page))); }), "a layout can be placed");
  }
}

void read_video(std::string_view input) {
  // Its length picks the rule of sampling.
  const PictureSettings ways[] = {
      {}, {.sizing = Sizing::kTiles, .patch = 4, .temporal_patch = 1, .tile = 16, .longest_side = 32}};
  const ScratchFolder folder;
  const VideoClip clip(folder.write("file", input), ways[input.size() % 2],
                       {.max_frames = 6, .max_pixels = 4096});
  promise(std::isfinite(clip.duration()) && clip.duration() > 0, "a video has a length");
  promise(std::ranges::is_sorted(clip.frames()) && std::ranges::is_sorted(clip.step_seconds()),
          "time never runs backwards");
  Index steps = 0;
  const VideoDamage damage = clip.for_each_step([&](std::span<const cv::Mat> frames) {
    ++steps;
    for (const cv::Mat& frame : frames) promise(frame.size() == clip.size(), "frames have the stated size");
  });
  promise(steps == clip.grid().steps, "every step is given");
  promise(damage.used_seconds > 0 && damage.used_seconds <= damage.total_seconds,
          "the time used is a part of the whole");
}

/// A preset's number, a scaling and segments, as on a command line.
void read_segments(std::string_view input) {
  const std::vector<std::string_view> words = layout::split(input, ' ');
  require(words.size() > 2 && !words[0].empty(), "there is no segment");
  static const std::vector<Convention> presets = [] {
    std::vector<Convention> all;
    for (const std::string& name : Convention::presets()) {
      attempt([&] { all.push_back(Convention::load(name)); });
      attempt([&] { all.push_back(Convention::load(name, {.tower = Tower::kVision})); });
    }
    return all;
  }();
  Convention convention = presets[static_cast<unsigned char>(words[0][0]) % presets.size()];
  attempt([&] {
    Convention scaled = convention;
    scaled.scaling = Scaling::parse(words[1]);
    scaled.validate();
    convention = scaled;
  });
  Sequence prompt(convention, {.token_limit = kTokenLimit});
  for (const std::string_view word : std::span(words).subspan(2)) {
    // Only what begins as a number does and has no slash, so that no file or address is opened.
    const std::string_view value = word.substr(word.find(':') + 1);
    if (value.find_first_of("-0123456789") != 0 || value.find('/') != std::string_view::npos) continue;
    attempt([&] { cli::add_segments({std::string(word)}, prompt); });
  }
  promise(prompt.coordinates().allFinite() && std::isfinite(prompt.cursor()), "coordinates are finite");
  prompt.angles({std::max<Index>(prompt.tokens() - 4, 0), prompt.tokens()}, {.layer = 0});
}

/// A Jinja template, which gets the variables of its seeds.
void read_template(std::string_view input) {
  static const vlm::jinja::Value file =
      vlm::to_value(vlm::parse_ordered_json(testing::contents_of(POLYROPE_TEST_DATA "/chat/jinja.json")));
  const vlm::jinja::Text text = vlm::jinja::Template(input).render(
      find_key(file.dict(), U"variables")->dict(), {.steps = 100'000, .memory_bytes = 4 << 20});
  promise(attempt([&] { vlm::jinja::from_utf8(vlm::jinja::to_utf8(text)); }), "the output is UTF-8");
}

/// A tiny model's number, then kSettingsFiles to go with its weights.
void read_checkpoint(std::string_view input) {
  require(!input.empty(), "there is no model");
  const std::filesystem::path weights =
      std::filesystem::path(POLYROPE_TEST_DATA "/vlm") /
      kTinyModels[static_cast<unsigned char>(input[0]) % std::size(kTinyModels)];
  const ScratchFolder folder;
  for (const std::filesystem::path& file : std::filesystem::directory_iterator(weights)) {
    if (std::ranges::count(kSettingsFiles, file.filename()) == 0)
      create_symlink(file, folder.path() / file.filename());
  }
  write_settings(folder, input.substr(1));
  const vlm::Model model = vlm::Model::load(folder.path(), {.cpu = {.threads = 1}});
  const cv::Mat pixels(20, 30, CV_8UC3, cv::Scalar(1, 2, 3));
  const vlm::AnswerOptions briefly{.max_tokens = 2, .sampling = model.sampling(), .max_pixels = 4096};
  if (!attempt([&] { model.generate({pixels, "a"}, briefly); })) model.generate({"a"}, briefly);
}

void read_chat_body(std::string_view body) {
  static const vlm::Model model =
      vlm::Model::load(POLYROPE_TEST_DATA "/vlm/qwen3_vl", {.cpu = {.threads = 1}});
  const ScratchFolder folder;
  vlm::Chat::load(folder.write("file", sealed(body, kChatSignature)), model).ask({"a"}, {.max_tokens = 2});
}

void read_image_file(std::string_view input) { decode_image(input, {.max_pixels = 1 << 16, .page = 1}); }

}  // namespace

std::vector<Target> targets() {
  return {{"safetensors", read_safetensors, seeds::safetensors},
          {"cache", read_cache_body, seeds::caches},
          {"convention", read_convention, seeds::conventions},
          {"tokenizer", read_tokenizer, seeds::tokenizers},
          {"layout", read_layout_file, seeds::layouts},
          {"video", read_video, seeds::videos},
          {"segments", read_segments, seeds::segments},
          {"template", read_template, seeds::templates},
          {"checkpoint", read_checkpoint, seeds::checkpoints},
          {"image", read_image_file, seeds::images},
          {"chat", read_chat_body, seeds::chats}};
}

bool accepts(const Target& target, std::string_view input) {
  return attempt([&] { target.read(input); });
}

}  // namespace polyrope::fuzz
