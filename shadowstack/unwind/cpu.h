// What the folder of each CPU provides for unwinding.
#pragma once

#include "shadowstack/arch/registers.h"
#include "shadowstack/tree/native_modules.h"
#include "shadowstack/unwind/rule.h"

namespace mxt {

// The part of a managed method that holds some address.
enum class MethodPart {
    body,
    handler,  // A catch or finally block. It stands for its method; the frames in between are dead.
    filter,   // It runs on top of the frames that threw, which are still live.
};

struct ManagedCode {
    uintptr_t base;            // What the offsets in a RuntimeFunction count from.
    RuntimeFunction function;  // The one that holds the address.
    RuntimeFunction body;      // The method's first; known at least for a handler.
    MethodPart part;
    uintptr_t method = 0;  // The function ID; not known for precompiled code.
};

// Unknown unless a signal handler returns there. That code can lie outside every module.
Rule signal_rule(uintptr_t return_address);

Rule native_rule(const NativeModule& module, uintptr_t return_address);

// Whether a "return address" is in truth the first instruction of a function.
bool is_function_start(const NativeModule& module, uintptr_t address);

// The offset just past a function; 0 if this is not unwind data as the runtime writes it.
uint32_t function_end(uintptr_t base, const RuntimeFunction& function);

// For a handler, the rule leads to the caller of its method.
Rule managed_rule(const ManagedCode& code, uintptr_t return_address);

}  // namespace mxt
