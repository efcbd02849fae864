// The jobs that `polyrope bench` times, each through the public API alone.
#pragma once

#include <filesystem>
#include <functional>
#include <string>
#include <vector>

#include "polyrope/context.h"

namespace polyrope::cli {

struct Workload {
  enum Kind { kPrefill, kVision, kDecode, kRotate, kAngles };

  std::string name;
  Kind kind = kPrefill;
  Index tokens = 0;
  Index heads = 0;
  Index kv_heads = 0;
  Index head_dim = 0;
  /// Prefill and vision: attention stays within runs of this many tokens. 0: no runs.
  Index window = 0;
  /// Decode: a call goes through this many caches, so that the keys come from memory.
  Index layers = 1;
  /// Decode: the tokens that a call appends.
  Index new_tokens = 1;
  /// Prefill and vision: alibi, alibi-coordinates, shaw or transformer-xl, on top of the rotation. Empty:
  /// none.
  std::string encoding;
  /// Prefill and vision: sliding, bidirectional or dense. Empty: causal for prefill, none for vision.
  std::string mask;
  /// Prefill and vision: head-major or fused. Empty: a token-major tensor each.
  std::string strides;
  /// Decode: this many spans are removed from the cache, and the gaps closed.
  Index edits = 0;
};

/// workloads.json: the shapes of released Qwen-VL models.
std::vector<Workload> standard_workloads();
std::vector<Workload> read_workloads(const std::filesystem::path& file);

/// A workload with its inputs made, and what one layer of it must at least do.
struct Job {
  std::function<void()> call;
  double operations = 0;
  double bytes = 0;
  /// Decode: the cache's memory, divided by the size of the keys and values in it.
  double cache_ratio = 0;
};

/// Inputs are f32 for that precision, else bf16. For decode, the precision is the cache's type.
Job prepare(Context& cpu, const Workload& workload, Type precision);

}  // namespace polyrope::cli
