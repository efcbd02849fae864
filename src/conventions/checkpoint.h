#pragma once

// Reads the files of a Hugging Face checkpoint, in their old and new spellings.

#include "base/field.h"
#include "conventions/families.h"

namespace polyrope {

/// The convention of a config.json, unvalidated, with the family's released picture settings.
Convention read_config(const Field& config, Tower tower);

/// Fills in the rotary tables and scalings from a language model's block.
void read_language(const Field& text, const LanguageFacts& facts, Convention& convention);

/// Fills in what the model does to its attention scores. The rotary tables have been read.
void read_scores(const Field& text, const LanguageFacts& facts, Convention& convention);

/// The block that holds a model's RoPE settings. It may be absent.
Field rope_block(const Field& model);
std::string rope_type(const Field& block);

/// Applies an image processor's settings. Its pixel limits serve video too, until read_video_processor().
void read_image_processor(const Field& processor, const Family& family, PictureSettings& pictures);
void read_video_processor(const Field& processor, PictureSettings& pictures);

}  // namespace polyrope
