#include "polyrope/vlm/model.h"

#include "base/require.h"
#include "conventions/checkpoint.h"
#include "polyrope/vlm/chat.h"
#include "polyrope/vlm/hub.h"
#include "vlm/check_tensors.h"
#include "vlm/model_parts.h"

namespace polyrope::vlm {
namespace {

/// Markup that the tokenizer does not know would be spelled out, and mean nothing to the model.
void require_markers(const Family& family, const Tokenizer& tokenizer, const std::filesystem::path& file) {
  for (const std::string& marker : {family.markup.open, family.markup.close}) {
    require(marker.empty() || tokenizer.added_token(marker), "{}: there is no token {}", file.string(),
            marker);
  }
}

Convention encoder_convention(const std::filesystem::path& folder, const Architecture& architecture,
                              const PictureSettings& settings) {
  const Rotary none{
      .head_dim = static_cast<int>(architecture.encoder.head_dim), .width = 0, .axes = {"h", "w"}};
  Convention convention = architecture.encoder_rotates ? Convention::load(folder, {.tower = Tower::kVision})
                                                       : Convention{.rotary = none, .pictures = settings};
  // Attention does not depend on the patches' order, so each token's stay together, whatever the model's own
  // is.
  convention.placement.image = convention.placement.video = {.rule = Rule::kPatches, .merge = settings.merge};
  return convention;
}

void require_fitting(const Convention& convention, const Architecture& architecture) {
  convention.validate();
  const Index head_dim = architecture.decoder.head_dim;
  require(convention.rotary.head_dim == head_dim, "the convention's head_dim is {}, but the model's is {}",
          convention.rotary.head_dim, head_dim);
  require(std::ranges::none_of(convention.layer_groups, &LayerGroup::has_attention),
          "these models rotate all layers alike, so layer_groups must be empty, but for layers without "
          "attention");
}

/// All of a checkpoint but its weights.
struct Settings {
  Architecture architecture;
  Convention convention;
  Tokenizer tokenizer;
};

Settings read_settings(const std::filesystem::path& folder, const ModelOptions& options) {
  Settings settings{read_architecture(folder), Convention::load(folder),
                    Tokenizer::load(folder / "tokenizer.json")};
  require_fitting(settings.convention, settings.architecture);
  require(
      !settings.architecture.family.has_vision() || options.default_processor || has_image_processor(folder),
      "{} has no preprocessor_config.json, which says how its images are sized. Copy it from the base "
      "model, or use the family's settings with --default-processor (ModelOptions::default_processor)",
      folder.string());
  require_markers(settings.architecture.family, settings.tokenizer, folder / "tokenizer.json");
  return settings;
}

Model::Parts load_parts(const std::filesystem::path& folder, const Settings& settings, Weights& weights) {
  const Architecture& architecture = settings.architecture;
  Model::Parts parts{.folder = folder,
                     .architecture = architecture,
                     .tokenizer = settings.tokenizer,
                     .decoder = load_decoder(weights, architecture)};
  if (architecture.family.has_vision())
    parts.encoder.emplace(weights, architecture,
                          encoder_convention(folder, architecture, settings.convention.pictures));
  parts.precision = weights.decoder_type();
  parts.weight_bytes = weights.packed_bytes();
  parts.identity = weights.finish();
  return parts;
}

}  // namespace

void check_tensors(const std::filesystem::path& folder, const std::string& name, TensorShapes shapes) {
  Context cpu({.threads = 1});
  Weights weights(name, cpu, std::move(shapes));
  load_parts(folder, read_settings(folder, {.default_processor = true}), weights);
}

Model::Model(std::shared_ptr<const Parts> parts, Convention convention)
    : parts_(std::move(parts)), convention_(std::move(convention)) {
  require_fitting(convention_, parts_->architecture);
}

void Model::check(const std::filesystem::path& folder, const ModelOptions& options) {
  read_settings(folder, options);
}

Model Model::load(const std::string& name, const ModelOptions& options) {
  Hub hub = Hub::from_environment();
  hub.revision = options.revision;
  const std::filesystem::path folder =
      locate_checkpoint(name, hub, options.progress, [&](const auto& files) { check(files, options); });
  Settings settings = read_settings(folder, options);
  Context cpu(options.cpu);
  Weights weights(folder, cpu, options.precision, options.progress);
  auto parts = std::make_shared<Parts>(load_parts(folder, settings, weights));
  parts->template_files = read_template_files(folder, settings.architecture.family.has_vision());
  parts->cpu = options.cpu;
  return {std::move(parts), std::move(settings.convention)};
}

Answer Model::generate(const std::vector<Part>& question, const AnswerOptions& options) const {
  return Chat(*this).ask(question, options);
}

const Tokenizer& Model::tokenizer() const { return parts_->tokenizer; }

Type Model::precision() const { return parts_->precision; }

std::size_t Model::weight_bytes() const { return parts_->weight_bytes; }

std::size_t Model::decoder_bytes() const { return parts_->decoder.bytes; }

Sampling Model::sampling() const { return parts_->architecture.sampling; }

Model Model::with_convention(Convention convention) const {
  require(!convention.placement.image.is_tower() && !convention.placement.video.is_tower(),
          "the convention {} is a vision encoder's; give one for the language model", convention.name);
  convention.pictures = convention_.pictures;
  return {parts_, std::move(convention)};
}

}  // namespace polyrope::vlm
