"""The architecture, the tokenizer, the chat template and the image settings."""

import transformers
from drawn_scenes import CELL, NOTHING, OBJECTS, STEPS
from tokenizers import Regex, Tokenizer, decoders, models, pre_tokenizers, trainers

END = "<|im_end|>"
MEDIA_TOKENS = {
    "image_token_id": "<|image_pad|>",
    "video_token_id": "<|video_pad|>",
    "vision_start_token_id": "<|vision_start|>",
    "vision_end_token_id": "<|vision_end|>",
}
# The model learns one question at a time, so a conversation becomes its images and its last message.
CHAT_TEMPLATE = """\
{%- for message in messages if message.content is not string -%}
  {%- for part in message.content if part.type == 'image' -%}
    <|vision_start|><|image_pad|><|vision_end|>
  {%- endfor -%}
{%- endfor -%}
{%- set question = messages[-1].content -%}
{%- if question is string -%}
  {{ question }}
{%- else -%}
  {%- for part in question if part.type == 'text' -%}{{ part.text }}{%- endfor -%}
{%- endif -%}
"""
WIDTH = 96


def make_tokenizer() -> transformers.PreTrainedTokenizerFast:
    """Byte-level BPE in which each phrase is one token, so every question takes five and every answer one."""
    phrases = ["What is ", *STEPS, " the ", *OBJECTS, NOTHING]
    tokenizer = Tokenizer(models.BPE())
    tokenizer.pre_tokenizer = pre_tokenizers.Sequence(
        [
            pre_tokenizers.Split(Regex("|".join(phrases)), "isolated"),
            pre_tokenizers.ByteLevel(add_prefix_space=False, use_regex=False),
        ]
    )
    tokenizer.decoder = decoders.ByteLevel()
    trainer = trainers.BpeTrainer(initial_alphabet=pre_tokenizers.ByteLevel.alphabet(), show_progress=False)
    tokenizer.train_from_iterator(phrases, trainer)
    tokenizer.add_special_tokens([END, *MEDIA_TOKENS.values()])
    return transformers.PreTrainedTokenizerFast(tokenizer_object=tokenizer, eos_token=END, chat_template=CHAT_TEMPLATE)


def make_image_processor() -> transformers.Qwen2VLImageProcessorPil:
    return transformers.Qwen2VLImageProcessorPil(
        patch_size=CELL // 2,
        size={"shortest_edge": CELL**2, "longest_edge": 64 * CELL**2},
        image_mean=[1.0] * 3,  # the white background becomes zero
        image_std=[0.5] * 3,
    )


def make_model(tokenizer: transformers.PreTrainedTokenizerFast) -> transformers.Qwen3VLForConditionalGeneration:
    config = transformers.Qwen3VLConfig(
        text_config={
            "vocab_size": len(tokenizer),
            "hidden_size": WIDTH,
            "intermediate_size": 128,
            "num_hidden_layers": 2,
            "num_attention_heads": 4,
            "num_key_value_heads": 4,
            "head_dim": 32,
            "max_position_embeddings": 128,
            "initializer_range": 0.05,
            "eos_token_id": tokenizer.eos_token_id,
            # With a small base, most pairs of h and w rotate enough to tell adjacent cells apart.
            "rope_parameters": {
                "rope_type": "default",
                "rope_theta": 30.0,
                "mrope_section": [8, 4, 4],
                "mrope_interleaved": True,
            },
        },
        vision_config={
            "depth": 1,
            "hidden_size": 32,
            "intermediate_size": 64,
            "num_heads": 2,
            "patch_size": CELL // 2,
            "out_hidden_size": WIDTH,
            "num_position_embeddings": 4,
            "deepstack_visual_indexes": [0],
        },
        tie_word_embeddings=True,
        **{key: tokenizer.convert_tokens_to_ids(token) for key, token in MEDIA_TOKENS.items()},
    )
    model = transformers.Qwen3VLForConditionalGeneration(config)

    # Without its position table and its attention, the vision encoder sees each cell alone. All that the model knows
    # of where things are must then come from the decoder.
    encoder = model.model.visual
    for parameter in [*encoder.pos_embed.parameters(), *encoder.blocks[0].attn.parameters()]:
        parameter.requires_grad_(False).zero_()
    return model
