// Picks the folder for this CPU.
#pragma once

#if defined(__x86_64__)
#include "shadowstack/arch/x86_64/registers.h"
#else
#error "mixedtrace does not support this CPU"
#endif
