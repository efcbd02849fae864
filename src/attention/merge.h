#pragma once

#include <span>

#include "attention/queries.h"
#include "runtime/runtime.h"

namespace polyrope {

/// Joins the given tokens of parts that all have the shape of `results`.
void merge_tokens(Worker& worker, std::span<const Partial> parts, Span tokens, const Results& results);

}  // namespace polyrope
