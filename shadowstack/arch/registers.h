// Picks the folder for this CPU.
#pragma once

#if defined(__x86_64__)
#include "shadowstack/arch/x86_64/registers.h"
#elif defined(__aarch64__)
#include "shadowstack/arch/aarch64/registers.h"
#elif defined(__arm__)
#include "shadowstack/arch/arm/registers.h"
#else
#error "mixedtrace does not support this CPU"
#endif
