#pragma once

#include <httplib.h>

// It includes <resolv.h>, which makes a macro of a name that Eigen uses.
#undef _res
