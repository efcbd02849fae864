// A cache as the last part of a larger file.
#pragma once

#include "base/sealed_stream.h"
#include "polyrope/cache.h"

namespace polyrope {

void write_cache(SealedWriter& out, const KvCache& cache);
KvCache read_cache(SealedReader& in, const Convention& convention);

}  // namespace polyrope
