#pragma once

#include "cache/runs.h"
#include "runtime/runtime.h"

namespace polyrope {

/// Rotates new keys by `angles` and stores them, with their values, after the runs. They join the last run
/// under its shift, so that a stream that shifts at every step still has few runs; the angles must allow for
/// that.
void append_tokens(Runtime& runtime, Runs& runs, const CacheOptions& options, const Qkv& in,
                   const Angles& angles);

}  // namespace polyrope
