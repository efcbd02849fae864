// The session file: its version, the model's identity, the prompt with its pixels, each image's features, the
// logits, the recurrent states, and last the cache, as in a file of its own.
#include <limits>

#include "base/require.h"
#include "polyrope/atomic_file.h"
#include "polyrope/patches.h"
#include "vlm/session_state.h"

namespace polyrope::vlm {
namespace {

constexpr std::string_view kSessionSignature = "POLYROPE SESSION";
constexpr Index kSessionVersion = 1;

template <class T>
void write_list(SealedWriter& out, const std::vector<T>& list) {
  out.integer(std::ssize(list));
  out.write(std::span(list));
}

template <class T>
std::vector<T> read_list(SealedReader& in) {
  std::vector<T> list(in.count("a list's length", sizeof(T)));
  in.read(std::span(list));
  return list;
}

void write_segment(SealedWriter& out, const Segment& segment) {
  out.integer(static_cast<Index>(segment.content.index()));
  if (const auto* words = std::get_if<Segment::Text>(&segment.content)) return out.integer(words->tokens);
  const auto* clip = std::get_if<Segment::Video>(&segment.content);
  const Grid& grid = clip != nullptr ? clip->grid : std::get<Segment::Image>(segment.content).grid;
  for (const Index side : {grid.rows, grid.columns, grid.steps}) out.integer(side);
  if (clip != nullptr) out.real(clip->seconds_per_step);
  out.integer(segment.kept ? 1 : 0);
  if (segment.kept) write_list(out, *segment.kept);
}

Segment read_segment(SealedReader& in) {
  const auto size = [&] { return in.integer("a segment's size", 1, kDefaultTokenLimit); };
  const Index kind = in.integer("a segment's kind", 0, 2);
  if (kind == 0) return text(size());
  const Grid grid{size(), size(), size()};
  const Segment whole = kind == 1 ? image(grid) : video(grid, in.real());
  return in.integer("the mark of kept tokens", 0, 1) == 1 ? keep(whole, read_list<Index>(in)) : whole;
}

void write_picture(SealedWriter& out, const Picture& image) {
  const cv::Mat& first = image.frames[0];
  for (const Index value : std::initializer_list<Index>{image.slots.begin, image.tile.x, image.tile.y,
                                                        first.cols, first.rows, std::ssize(image.frames)}) {
    out.integer(value);
  }
  for (const cv::Mat& frame : image.frames) out.write(std::span(frame.datastart, frame.dataend));
  out.text(image.digest);
  write_list(out, image.tokens);
  write_list(out, image.groups);
}

Picture read_picture(SealedReader& in, const Prompt& prompt) {
  const PictureSettings& settings = prompt.sequence().convention().pictures;
  const auto number = [&](Index least, Index most) {
    return static_cast<int>(in.integer("an image's size", least, most));
  };
  Picture image{.slots = {number(0, prompt.tokens())}, .tile = {number(0, 1 << 16), number(0, 1 << 16)}};
  const int width = number(1, 1 << 24), height = number(1, std::min<Index>(in.bytes_left() / width, 1 << 24));
  for (int frames = number(1, settings.temporal_patch); frames > 0; --frames) {
    cv::Mat& frame = image.frames.emplace_back(height, width, CV_8UC3);
    in.read(std::span(frame.data, frame.total() * frame.elemSize()));
  }
  image.digest = in.text("a digest's length");
  image.tokens = read_list<Index>(in);
  image.groups = read_list<Index>(in);
  image.slots.end = image.slots.begin + std::ssize(image.tokens);

  const auto all_below = [](const std::vector<Index>& list, Index end) {
    return std::ranges::all_of(list, [&](Index each) { return each >= 0 && each < end; });
  };
  const Index tokens = grid_of({width, height}, settings).tokens(),
              patches = tokens * settings.merge * settings.merge;
  require(!image.tokens.empty() && image.slots.end <= prompt.tokens() && all_below(image.tokens, tokens) &&
              (image.groups.empty() || std::ssize(image.groups) == patches) &&
              all_below(image.groups, patches),
          "it is damaged: an image does not fit its slots");
  return image;
}

}  // namespace

/// Has access to a Prompt's parts.
struct PromptFile {
  static void write(SealedWriter& out, const Prompt& prompt) {
    write_list(out, prompt.ids_);
    out.integer(std::ssize(prompt.segments_));
    for (const Segment& segment : prompt.segments_) write_segment(out, segment);
    out.integer(std::ssize(prompt.images_));
    for (const Picture& image : prompt.images_) write_picture(out, image);
  }

  static void read(SealedReader& in, Prompt& prompt) {
    prompt.ids_ = read_list<TokenId>(in);
    for (Index left = in.count("the number of segments", 1); left > 0; --left)
      prompt.add_segment(read_segment(in));
    for (Index left = in.count("the number of images", 1); left > 0; --left)
      prompt.images_.push_back(read_picture(in, prompt));
  }
};

void Session::save(const std::filesystem::path& file) const {
  const State& state = *state_;
  const std::span<const float> next = logits();
  write_atomically(file, [&](std::ostream& stream) {
    SealedWriter out(stream, kSessionSignature);
    out.integer(kSessionVersion);
    out.text(state.parts.identity);
    out.integer(static_cast<Index>(state.prompt.sequence().fingerprint()));
    PromptFile::write(out, state.prompt);
    for (const Picture* image : distinct_images({&state.prompt, 1})) {
      for (const TokenMatrix<>& level : *state.images.features.at(image->digest)) out.write(values_of(level));
    }
    out.write(next);
    state.history.write(out);
    out.seal();
  });
}

Session Session::load(const std::filesystem::path& file, const Model& model, const SessionOptions& options) {
  Session session(model, options);
  State& state = *session.state_;
  const Architecture& architecture = state.parts.architecture;
  try {
    using Any = std::numeric_limits<Index>;
    SealedReader in(file, kSessionSignature, "a polyrope session");
    const Index version = in.integer("the format version", 1, Any::max());
    require(version <= kSessionVersion, "it has format version {}, but this release reads up to {}", version,
            kSessionVersion);
    require(in.text("the model's identity") == state.parts.identity,
            "it was saved with another model's weights");
    require(in.integer("the convention", Any::min(), Any::max()) ==
                static_cast<Index>(state.prompt.sequence().fingerprint()),
            "it was saved under another convention");
    PromptFile::read(in, state.prompt);
    state.require_readable(state.prompt);
    for (const Picture* image : distinct_images({&state.prompt, 1})) {
      const Index tokens = grid_of(image->frames[0].size(), model.convention().pictures).tokens();
      Features levels(1 + architecture.deepstack_blocks.size(),
                      TokenMatrix<>(tokens, architecture.decoder.width));
      for (TokenMatrix<>& level : levels) in.read(std::span(level.data(), level.size()));
      state.images.features.emplace(image->digest, std::make_shared<Features>(std::move(levels)));
    }
    for (const Picture& image : state.prompt.pictures()) {
      require(std::ranges::max(image.tokens) < state.images.features.at(image.digest)->front().rows(),
              "it is damaged: two images have one digest");
    }
    state.logits.resize(1, architecture.vocabulary);
    in.read(std::span(state.logits.data(), state.logits.size()));
    state.history.read(in);
    require(state.history.tokens() == state.prompt.tokens() &&
                state.prompt.sequence().tokens() == state.prompt.tokens(),
            "it is damaged: its prompt and its cache differ in length");
  } catch (const Error& error) {
    fail("cannot load the session {}: {}", file.string(), error.what());
  }
  state.complete = true;
  return session;
}

}  // namespace polyrope::vlm
