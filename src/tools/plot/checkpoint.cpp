#include <fmt/format.h>

#include "base/bounds.h"
#include "polyrope/attention_weights.h"
#include "polyrope/patches.h"
#include "polyrope/vlm/chat.h"
#include "tools/common/design.h"
#include "tools/common/forecast_notice.h"
#include "tools/common/progress_line.h"
#include "tools/common/tensor_files.h"
#include "tools/common/terminal.h"
#include "tools/plot/attended.h"

namespace polyrope::cli {
namespace {

/// A panel for each step of a video. A tiled image gets one for its tiles together, and one for its overview.
std::vector<Panel> panels_of(const vlm::Prompt& prompt, const AttentionRequest& request) {
  const PictureSettings& settings = prompt.sequence().convention().pictures;
  const auto slots_of = [&](const vlm::Picture& input) {
    return consecutive_slots(grid_of(input.frames[0].size(), settings), input.slots.begin);
  };
  const std::vector<vlm::Picture>& inputs = prompt.pictures();
  std::vector<Panel> panels;
  if (request.video) {
    const VideoClip clip(*request.video, settings, request.sampling);
    for (const vlm::Picture& step : inputs) {
      panels.push_back({step_name(clip, std::ssize(panels)), step.frames[0], slots_of(step)});
    }
    return panels;
  }
  if (inputs.size() > 1) {
    const cv::Size tile = slots_of(inputs[0]).size();
    const cv::Point last = inputs[inputs.size() - 2].tile;
    cv::Mat_<int> slots((last.y + 1) * tile.height, (last.x + 1) * tile.width);
    for (const vlm::Picture& each : std::span(inputs).first(inputs.size() - 1)) {
      slots_of(each).copyTo(slots({{each.tile.x * tile.width, each.tile.y * tile.height}, tile}));
    }
    panels.push_back({fmt::format("{} tiles", inputs.size() - 1), request.image, slots});
  }
  panels.push_back({panels.empty() ? "image" : "overview", request.image, slots_of(inputs.back())});
  return panels;
}

/// The token that ends the last occurrence of `word` after the images.
Index slot_of_word(const vlm::Prompt& prompt, const Tokenizer& tokenizer, const std::string& word) {
  const Index first = prompt.pictures().back().slots.end;
  std::string text;
  std::vector<std::size_t> ends;
  for (const TokenId id : std::span(prompt.ids()).subspan(first)) {
    ends.push_back((text += tokenizer.bytes_of(id)).size());
  }
  const std::size_t found = text.rfind(word);
  require(!word.empty() && found != std::string::npos,
          "--word \"{}\" is in neither the question nor the answer: {}", word, text);
  return first + (std::ranges::lower_bound(ends, found + word.size()) - ends.begin());
}

/// Reads the prompt again, and averages the weights of one of its tokens over the chosen layers and heads.
Eigen::RowVectorXf observed_weights(vlm::Session& session, const vlm::Prompt& prompt, Index slot,
                                    const AttentionRequest& request, const vlm::Progress& progress) {
  const Angles angles = prompt.sequence().angles();
  const double scale = prompt.sequence().convention().score_gain / std::sqrt(angles.table().head_dim);
  Context cpu(request.loading.cpu);
  Eigen::RowVectorXf total = Eigen::RowVectorXf::Zero(slot + 1);
  int layers = 0;
  // A long prompt comes in several passes, and then each layer's keys wait here for the query.
  std::map<Index, TokenMatrix<>> keys;
  const auto observe = [&](Index layer, Span slots, const Qkv& in) {
    if (layer != request.model.layer.value_or(layer) || slots.begin > slot) return;
    const Span seen{slots.begin, std::min(slots.end, slot + 1)};
    TokenMatrix<>& own = keys.try_emplace(layer, slot + 1, in.k.heads() * in.k.channels()).first->second;
    own.middleRows(seen.begin, seen.size()) = as_floats(in.k.tokens({0, seen.size()}));
    if (seen.end <= slot) return;
    total +=
        request.mean_of_heads(attention_weights(cpu, in.q.tokens({seen.size() - 1, seen.size()}),
                                                {own, in.k.heads()}, angles, {.slot = slot, .scale = scale}));
    ++layers;
    keys.erase(layer);
  };
  session.read(prompt, {.progress = progress, .observe = observe});
  return total / layers;
}

/// The start of a UTF-8 text, on one line.
std::string excerpt(std::string text) {
  std::ranges::replace(text, '\n', ' ');
  text.erase(0, text.find_first_not_of(' '));
  const std::string start = fmt::format("{:.160}", text);
  return start == text ? text : start + "…";
}

}  // namespace

Attended attend_checkpoint(const AttentionRequest& request) {
  const vlm::Progress progress = isatty(STDERR_FILENO) != 0 ? ProgressLine() : vlm::Progress();
  vlm::ModelOptions loading = request.loading;
  loading.progress = progress;
  const vlm::Model stock = vlm::Model::load(request.model.model, loading);
  const Design design = design_for(stock.convention(), request.convention, request.model.changes);
  const vlm::Model model = stock.with_convention(design.convention);

  vlm::Chat chat(model);
  const Index layers =
      std::max<Index>(stock.convention().layer_count, chat.session().cache().options().layers);
  require_within("--layer", request.model.layer.value_or(0), 0, layers - 1);
  if (const std::optional<Index> group = stock.convention().group_of(request.model.layer)) {
    fail("the layers {} are recurrent, and have no attention to draw: give another --layer",
         fmt::join(stock.convention().layer_groups[*group].layers, ", "));
  }
  const vlm::Part medium =
      request.video ? vlm::Part(vlm::Video{*request.video, request.sampling}) : vlm::Part(request.image);
  const auto announce_work = [&](const vlm::Prompt& whole, std::string_view warning) {
    warn(warning);
    vlm::Forecast forecast = chat.session().forecast(whole);
    // At most twice as long, since the language model reads the prompt again to be observed.
    if (forecast.seconds) *forecast.seconds *= 2;
    announce(forecast, request.video ? kFramesRemedy : kImageRemedy);
  };
  const vlm::Answer answer = chat.ask({medium, *request.prompt}, {.max_tokens = request.max_tokens,
                                                                  .sampling = {.temperature = 0},
                                                                  .max_pixels = request.max_pixels,
                                                                  .progress = progress,
                                                                  .on_prompt = announce_work});
  vlm::Prompt prompt = chat.session().prompt();
  if (!answer.finished) prompt.add_tokens({&answer.ids.back(), 1});

  Attended attended{.panels = panels_of(prompt, request), .changes = design.changes};
  if (design.name != kOwn) attended.changes.insert(attended.changes.begin(), "convention " + design.name);
  attended.slot =
      request.word
          ? slot_of_word(prompt, model.tokenizer(), *request.word)
          : request.chosen_slot(attended.panels, prompt.tokens()).value_or(std::ssize(answer.prompt_ids) - 1);
  attended.token = model.tokenizer().decode({&prompt.ids()[attended.slot], 1});
  attended.weights = observed_weights(chat.session(), prompt, attended.slot, request, progress);
  attended.caption =
      fmt::format("{}, {}, {}. Question: “{}” Answer: “{}”", last_name(request.model.model),
                  request.model.layer ? fmt::format("layer {}", *request.model.layer) : "all layers",
                  request.heads_label(), excerpt(*request.prompt), excerpt(answer.text));
  return attended;
}

}  // namespace polyrope::cli
