#pragma once

// Reads the files of a Hugging Face checkpoint, in their old and new spellings.

#include <filesystem>
#include <string>

#include "conventions/model_config.h"

namespace polyrope {

/// The convention of a config.json, unvalidated, with the family's released image settings.
Convention read_config(const Field& document, Tower part);

/// Fills in the rotary tables and scalings from a language model's block.
void read_language(const Field& document, const ModelConfig& config, const LanguageFacts& facts,
                   Convention& convention);

/// Fills in what the model does to its attention scores. The rotary tables have been read.
void read_scores(const Field& text, const LanguageFacts& facts, Convention& convention);
/// Makes attention refuse the convention if a key of `holder` asks for other scores than it gives.
void note_unread_scores(const Field& holder, Quirk quirk, Convention& convention);

/// The block that holds a model's RoPE settings. It may be absent.
Field rope_block(const Field& model);
std::string rope_type(const Field& block);

/// Whether a checkpoint's folder says how to prepare images.
bool has_image_processor(const std::filesystem::path& folder);
/// Applies the settings of the image and video processors that lie in a checkpoint's folder.
void read_processors(const std::filesystem::path& folder, const Family& family, PictureSettings& settings);

}  // namespace polyrope
