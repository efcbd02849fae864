#pragma once

// The keys of a convention's own JSON, listed once for the reader, the writer and the check of a placement.

#include <string_view>
#include <vector>

#include "polyrope/convention.h"

namespace polyrope::schema {

inline constexpr std::string_view kVersionKey = "polyrope_convention";
inline constexpr int kVersion = 1;

// The spellings of an enumeration's values, in their order.
using Names = std::vector<std::string_view>;
inline Names names(Order) { return {"blocked", "interleaved", "slowest_last", "listed", "per_head"}; }
inline Names names(Ladder) { return {"shared", "per_axis", "staggered"}; }
inline Names names(Pairing) { return {"half", "adjacent", "half_per_axis"}; }
inline Names names(Time) { return {"steps", "seconds", "separate"}; }
inline Names names(Resume) { return {"past_largest", "past_time", "next_whole", "past_tokens"}; }
inline Names names(Sound) { return {"refused", "chunks", "by_time"}; }
inline Names names(Sizing) { return {"area", "tiles", "unknown"}; }
inline Names names(ThinImages) { return {"as_is", "enlarge_truncate", "enlarge_round"}; }
inline Names names(Rule) {
  return {"grid", "flat", "reset", "diagonal", "centred", "symmetric", "circle", "patches", "unit_patches"};
}
inline Names names(Scaling::Type) {
  Names all;
  for (int type = 0; type <= Scaling::kProportional; ++type) all.push_back(name_of(Scaling::Type(type)));
  return all;
}

void keys(const Section&, auto&& key) {
  key("axis", &Section::axis);
  key("pairs", &Section::pairs);
}

void keys(const QueryGain&, auto&& key) {
  key("beta", &QueryGain::beta);
  key("period", &QueryGain::period);
  key("offset", &QueryGain::offset);
}

void keys(const Rotary&, auto&& key) {
  key("head_dim", &Rotary::head_dim);
  key("base", &Rotary::base);
  key("axes", &Rotary::axes);
  key("sections", &Rotary::sections);
  key("order", &Rotary::order);
  key("ladder", &Rotary::ladder);
  key("pairing", &Rotary::pairing);
  key("width", &Rotary::width);
  key("first_channel", &Rotary::first_channel);
  key("pair_axes", &Rotary::pair_axes);
  key("top_frequency", &Rotary::top_frequency);
  key("frequencies", &Rotary::frequencies);
  key("query_gain", &Rotary::query_gain);
}

void keys(const Scaling&, auto&& key) {
  key("type", &Scaling::type);
  key("factor", &Scaling::factor);
  key("axis", &Scaling::axis);
  key("gain", &Scaling::gain);
  key("beta_fast", &Scaling::beta_fast);
  key("beta_slow", &Scaling::beta_slow);
  key("truncate", &Scaling::truncate);
  key("mscale", &Scaling::mscale);
  key("mscale_all_dim", &Scaling::mscale_all_dim);
  key("low_freq_factor", &Scaling::low_freq_factor);
  key("high_freq_factor", &Scaling::high_freq_factor);
  key("short_factor", &Scaling::short_factor);
  key("long_factor", &Scaling::long_factor);
  key("max_base", &Scaling::max_base);
  key("max_factor", &Scaling::max_factor);
  key("fraction", &Scaling::fraction);
}

void keys(const GridPlacement&, auto&& key) {
  key("rule", &GridPlacement::rule);
  key("time", &GridPlacement::time);
  key("rate", &GridPlacement::rate);
  key("whole_times", &GridPlacement::whole_times);
  key("resume", &GridPlacement::resume);
  key("stride", &GridPlacement::stride);
  key("radius", &GridPlacement::radius);
  key("blend", &GridPlacement::blend);
  key("merge", &GridPlacement::merge);
  key("merge_order", &GridPlacement::merge_order);
  key("origin", &GridPlacement::origin);
}

void keys(const Placement&, auto&& key) {
  key("image", &Placement::image);
  key("video", &Placement::video);
  key("sound", &Placement::sound);
  key("chunk_seconds", &Placement::chunk_seconds);
  key("text_stride", &Placement::text_stride);
  key("page_extent", &Placement::page_extent);
  key("row_axis", &Placement::row_axis);
  key("column_axis", &Placement::column_axis);
}

void keys(const PixelLimits&, auto&& key) {
  key("min", &PixelLimits::min);
  key("max", &PixelLimits::max);
}

void keys(const PictureSettings&, auto&& key) {
  key("sizing", &PictureSettings::sizing);
  key("patch", &PictureSettings::patch);
  key("merge", &PictureSettings::merge);
  key("temporal_patch", &PictureSettings::temporal_patch);
  key("image_pixels", &PictureSettings::image_pixels);
  key("video_pixels", &PictureSettings::video_pixels);
  key("video_pixels_total", &PictureSettings::video_pixels_total);
  key("mean", &PictureSettings::mean);
  key("std", &PictureSettings::std);
  key("window", &PictureSettings::window);
  key("tile", &PictureSettings::tile);
  key("longest_side", &PictureSettings::longest_side);
  key("split_into_tiles", &PictureSettings::split_into_tiles);
  key("thin_images", &PictureSettings::thin_images);
  key("video_fps", &PictureSettings::video_fps);
  key("video_max_frames", &PictureSettings::video_max_frames);
}

void keys(const LayerGroup&, auto&& key) {
  key("layers", &LayerGroup::layers);
  key("rotary", &LayerGroup::rotary);
  key("scaling", &LayerGroup::scaling);
  key("score_gain", &LayerGroup::score_gain);
  key("has_attention", &LayerGroup::has_attention);
}

void keys(const Convention&, auto&& key) {
  key("name", &Convention::name);
  key("rotary", &Convention::rotary);
  key("scaling", &Convention::scaling);
  key("trained_length", &Convention::trained_length);
  key("placement", &Convention::placement);
  key("pictures", &Convention::pictures);
  key("layer_groups", &Convention::layer_groups);
  key("layer_count", &Convention::layer_count);
  key("score_gain", &Convention::score_gain);
  key("score_cap", &Convention::score_cap);
  key("unsupported_scores", &Convention::unsupported_scores);
}

}  // namespace polyrope::schema
