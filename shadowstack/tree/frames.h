// Numbers for the places that stacks are made of. Naming them is left to the profiler.
#pragma once

#include "shadowstack/base/interner.h"
#include "shadowstack/tree/native_modules.h"

namespace mxt {

enum class FrameId : uint32_t {};

enum class FrameKind : uint8_t {
    marker,      // `value` is a Marker.
    method,      // `value` is the runtime's function ID.
    code,        // `value` is a return address: native if there is a module, otherwise probably managed.
    resumption,  // `value` is the node of the thread's own stack that resumed the next frame.
    awaiter,     // A suspended async method. The profiler gives `value` its meaning.
};

enum class Marker : uint8_t { cut, overflow, resumed };

struct Frame {
    uintptr_t value;
    NativeModuleId module;
    FrameKind kind;
    std::atomic<bool> retired;
    std::atomic<bool> is_hooked;  // For a method: its newest code calls the hooks.
    bool is_lineless;             // For code: it stands for several calls of the method at that address.

    bool is_marker() const { return kind == FrameKind::marker || kind == FrameKind::resumption; }
    Marker marker() const { return kind == FrameKind::marker ? static_cast<Marker>(value) : Marker::resumed; }
};

extern InternTable<FrameId, Frame, 14> frames;

// Goes up whenever frames are retired. Caches of frames by address are valid for one generation.
extern std::atomic<uint32_t> code_generation;

// Each returns the overflow marker when memory is refused.
FrameId marker_frame(Marker marker);
FrameId method_frame(uintptr_t function);
FrameId code_frame(uintptr_t return_address);
FrameId lineless_frame(uintptr_t return_address);
FrameId resumption_frame(uint32_t node);
FrameId awaiter_frame(uintptr_t value);

// 0 if the method has no frame yet.
FrameId find_method_frame(uintptr_t function);

// The frame's code is going away; whatever takes over its address or ID gets a new frame.
void retire_frame(FrameId frame);

}  // namespace mxt
