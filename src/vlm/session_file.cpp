// The session file: its version, the model's identity, the prompt with its pixels, each image's features, the
// logits, the recurrent states, and last the cache, as in a file of its own.
#include "vlm/session_file.h"

#include <limits>

#include "base/require.h"
#include "polyrope/atomic_file.h"
#include "polyrope/patches.h"
#include "vlm/prompt_file.h"
#include "vlm/session_state.h"

namespace polyrope::vlm {
namespace {

constexpr std::string_view kSessionSignature = "POLYROPE SESSION";
constexpr Index kSessionVersion = 1;

void read_features(SealedReader& in, const Model& model, SequenceState& sequence) {
  const Architecture& architecture = Model::Parts::of(model).architecture;
  for (const Picture* image : distinct_images({&sequence.prompt, 1})) {
    const Index tokens = grid_of(image->frames[0].size(), model.convention().pictures).tokens();
    Features levels(1 + architecture.deepstack_blocks.size(),
                    TokenMatrix<>(tokens, architecture.decoder.width));
    for (TokenMatrix<>& level : levels) in.read(std::span(level.data(), level.size()));
    sequence.images.features.emplace(image->digest, std::make_shared<Features>(std::move(levels)));
  }
  for (const Picture& image : sequence.prompt.pictures()) {
    require(std::ranges::max(image.tokens) < sequence.images.features.at(image.digest)->front().rows(),
            "it is damaged: two images have one digest");
  }
}

}  // namespace

void write_session(SealedWriter& out, const Session& session) {
  const Session::State& state = Session::State::of(session);
  const SequenceState& sequence = state.sequence;
  sequence.require_complete();
  out.integer(kSessionVersion);
  out.text(state.runner.parts.identity);
  out.integer(static_cast<Index>(sequence.prompt.sequence().fingerprint()));
  PromptFile::write(out, sequence.prompt);
  for (const Picture* image : distinct_images({&sequence.prompt, 1})) {
    for (const TokenMatrix<>& level : *sequence.images.features.at(image->digest))
      out.write(values_of(level));
  }
  out.write(std::span(sequence.logits));
  sequence.history.write(out);
}

void read_session(SealedReader& in, Session& session) {
  using Any = std::numeric_limits<Index>;
  const ModelRunner& runner = Session::State::of(session).runner;
  SequenceState& sequence = Session::State::of(session).sequence;
  in.version(kSessionVersion);
  require(in.text("the model's identity") == runner.parts.identity,
          "it was saved with another model's weights");
  require(in.integer("the convention", Any::min(), Any::max()) ==
              static_cast<Index>(sequence.prompt.sequence().fingerprint()),
          "it was saved under another convention");
  sequence.prompt = PromptFile::read(in, runner.model.convention());
  require_readable(sequence.prompt, runner.model);
  read_features(in, runner.model, sequence);
  sequence.logits.resize(runner.parts.architecture.vocabulary);
  in.read(std::span(sequence.logits));
  sequence.history.read(in);
  require(sequence.history.tokens() == sequence.prompt.tokens(),
          "it is damaged: its prompt and its cache differ in length");
  sequence.complete = true;
}

void Session::save(const std::filesystem::path& file) const {
  write_atomically(file, [&](std::ostream& stream) {
    SealedWriter out(stream, kSessionSignature);
    write_session(out, *this);
    out.seal();
  });
}

Session Session::load(const std::filesystem::path& file, const Model& model, const SessionOptions& options) {
  Session session(model, options);
  try {
    SealedReader in(file, kSessionSignature, "a polyrope session");
    read_session(in, session);
    in.require_end();
  } catch (const Error& error) {
    fail("cannot load the session {}: {}", file.string(), error.what());
  }
  return session;
}

}  // namespace polyrope::vlm
