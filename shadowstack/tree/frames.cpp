#include "shadowstack/tree/frames.h"

namespace mxt {

InternTable<FrameId, Frame, 14> frames;
std::atomic<uint32_t> code_generation{1};

namespace {

auto is_frame(FrameKind kind, uintptr_t value, NativeModuleId module, bool is_lineless = false) {
    return [=](const Frame& frame) {
        return frame.value == value && frame.kind == kind && frame.module == module &&
               frame.is_lineless == is_lineless && !frame.retired.load(relaxed);
    };
}

FrameId intern(FrameKind kind, uintptr_t value, NativeModuleId module = {}, bool is_lineless = false) {
    return frames.intern(mix(value), is_frame(kind, value, module, is_lineless), [=](Frame& frame) {
        frame.value = value;
        frame.kind = kind;
        frame.module = module;
        frame.is_lineless = is_lineless;
    });
}

FrameId or_overflow(FrameId frame) { return frame != FrameId{} ? frame : marker_frame(Marker::overflow); }

}  // namespace

FrameId marker_frame(Marker marker) { return intern(FrameKind::marker, static_cast<uintptr_t>(marker)); }

FrameId method_frame(uintptr_t function) { return or_overflow(intern(FrameKind::method, function)); }

FrameId code_frame(uintptr_t return_address) {
    return or_overflow(intern(FrameKind::code, return_address, native_module_at(return_address - 1)));
}

FrameId lineless_frame(uintptr_t return_address) {
    return or_overflow(intern(FrameKind::code, return_address, {}, true));
}

FrameId resumption_frame(uint32_t node) { return or_overflow(intern(FrameKind::resumption, node)); }

FrameId awaiter_frame(uintptr_t value) { return or_overflow(intern(FrameKind::awaiter, value)); }

FrameId find_method_frame(uintptr_t function) {
    return frames.find(mix(function), is_frame(FrameKind::method, function, {}));
}

void retire_frame(FrameId frame) {
    frames[frame].retired.store(true, relaxed);
    code_generation.fetch_add(1, release);
}

}  // namespace mxt
