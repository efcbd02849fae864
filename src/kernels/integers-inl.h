// The instructions under the integer kernels. Each architecture's file gives the same names, and
// POLYROPE_INTEGERS says that this target has them. Highway includes this once for each target.
#if defined(POLYROPE_KERNELS_INTEGERS_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef POLYROPE_KERNELS_INTEGERS_INL_H
#undef POLYROPE_KERNELS_INTEGERS_INL_H
#else
#define POLYROPE_KERNELS_INTEGERS_INL_H
#endif

#include "kernels/neon-inl.h"
#include "kernels/x86-inl.h"

#undef POLYROPE_INTEGERS
#if defined(POLYROPE_X86) || defined(POLYROPE_NEON)
#define POLYROPE_INTEGERS
#endif

#endif
