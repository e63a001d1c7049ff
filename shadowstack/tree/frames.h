// Numbers for the places that stacks are made of. Naming them is left to the profiler.
#pragma once

#include "shadowstack/base/interner.h"
#include "shadowstack/tree/native_modules.h"

namespace mxt {

enum class FrameId : uint32_t {};

enum class FrameKind : uint8_t {
    marker,  // `value` is a Marker.
    method,  // `value` is the runtime's function ID.
    code,    // `value` is a return address: native if there is a module, otherwise probably managed.
};

enum class Marker : uint8_t { cut, overflow };

struct Frame {
    uintptr_t value;
    NativeModuleId module;
    FrameKind kind;
    std::atomic<bool> retired;
    std::atomic<bool> is_hooked;  // For a method: its newest code calls the hooks.
};

extern InternTable<FrameId, Frame, 14> frames;

// Goes up whenever frames are retired. Caches of frames by address are valid for one generation.
extern std::atomic<uint32_t> code_generation;

// Each returns the overflow marker when memory is refused.
FrameId marker_frame(Marker marker);
FrameId method_frame(uintptr_t function);
FrameId code_frame(uintptr_t return_address);

// 0 if the method has no frame yet.
FrameId find_method_frame(uintptr_t function);

// The frame's code is going away; whatever takes over its address or ID gets a new frame.
void retire_frame(FrameId frame);

}  // namespace mxt
