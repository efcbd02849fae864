// What a fragment of C++ in the docs may take as given.

#pragma once

#include <cmath>
#include <iostream>

#include "polyrope/cache.h"
#include "polyrope/linear.h"

namespace pr = polyrope;

extern pr::Context cpu;
extern pr::Convention convention;
extern pr::Sequence prompt;
extern pr::Angles angles;
extern pr::KvCache cache;
extern pr::View q, k, v, out, q1, k1, v1, out1;
extern pr::View out_grad, q_grad, k_grad, v_grad;
