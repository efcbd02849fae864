#include "polyrope/vlm/model.h"

#include "base/require.h"
#include "conventions/checkpoint.h"
#include "polyrope/vlm/chat.h"
#include "polyrope/vlm/hub.h"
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
  if (architecture.encoder_rotates) return Convention::load(folder, {.tower = Tower::kVision});
  const GridPlacement patches{.rule = Rule::kPatches, .merge = settings.merge};
  return {
      .rotary = {.head_dim = static_cast<int>(architecture.encoder.head_dim), .width = 0, .axes = {"h", "w"}},
      .placement = {.image = patches, .video = patches},
      .pictures = settings};
}

void require_fitting(const Convention& convention, const Architecture& architecture) {
  convention.validate();
  const Index head_dim = architecture.decoder.head_dim;
  require(convention.rotary.head_dim == head_dim, "the convention's head_dim is {}, but the model's is {}",
          convention.rotary.head_dim, head_dim);
  require(convention.layer_groups.empty(),
          "these models rotate all layers alike, so layer_groups must be empty");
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

}  // namespace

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
  auto [architecture, convention, tokenizer] = read_settings(folder, options);
  const Family& family = architecture.family;

  Context cpu(options.cpu);
  Weights weights(folder, cpu, options.precision, options.progress);
  auto parts =
      std::make_shared<Parts>(Parts{.folder = folder,
                                    .architecture = architecture,
                                    .tokenizer = tokenizer,
                                    .template_files = read_template_files(folder, family.has_vision()),
                                    .decoder = Decoder(weights, architecture),
                                    .cpu = options.cpu});
  if (family.has_vision())
    parts->encoder.emplace(weights, architecture,
                           encoder_convention(folder, architecture, convention.pictures));
  parts->precision = weights.decoder_type();
  parts->weight_bytes = weights.packed_bytes();
  weights.finish();
  return {std::move(parts), std::move(convention)};
}

Answer Model::generate(const std::vector<Part>& question, const AnswerOptions& options) const {
  return Chat(*this).ask(question, options);
}

const Tokenizer& Model::tokenizer() const { return parts_->tokenizer; }

Type Model::precision() const { return parts_->precision; }

std::size_t Model::weight_bytes() const { return parts_->weight_bytes; }

std::size_t Model::decoder_bytes() const {
  std::size_t bytes = parts_->decoder.head.bytes();
  for (const Block& layer : parts_->decoder.layers) bytes += layer.weight_bytes();
  return bytes;
}

Sampling Model::sampling() const { return parts_->architecture.sampling; }

Model Model::with_convention(Convention convention) const {
  require(!convention.placement.image.is_tower() && !convention.placement.video.is_tower(),
          "the convention {} is a vision encoder's; give one for the language model", convention.name);
  convention.pictures = convention_.pictures;
  return {parts_, std::move(convention)};
}

}  // namespace polyrope::vlm
