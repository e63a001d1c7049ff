// All that a walk needs to know of one return address, worked out once and shared by all threads.
#pragma once

#include "shadowstack/tree/frames.h"
#include "shadowstack/unwind/rule.h"

namespace mxt {

// One bit each, so that a walk can ask for several.
enum CodeKind : uint8_t {
    hidden_code = 0,  // Our own, or nothing that we know.
    native_code = 1,
    managed_code = 2,
};

struct Site {
    uintptr_t address;
    Rule rule;
    FrameId frame;
    CodeKind kind;
    bool is_function_start;            // No call returns there, so the runtime may have put it in.
    uint16_t method_size;              // 0 for native code and for a huge method.
    std::atomic<uint32_t> generation;  // When the address was last seen to hold this code.
    FrameId hooked{};     // The method, if a frame that runs this code has an entry in the shadow stack.
    uint32_t method = 0;  // Tells managed methods apart, by where their code starts.
    mutable std::atomic<FrameId> stand_in{};  // See branching_recursion.h.

    // The frame that stacks get.
    MXT_INLINE FrameId shown() const {
        FrameId other = stand_in.load(acquire);
        return other != FrameId{} ? other : frame;
    }
};

// Stands for any address met after memory ran out.
extern const Site overflow_site;

// Stands for frames that were skipped. It is always shown.
const Site& cut_site();

// The code generation, or 0 while nothing that is cached by address can be trusted.
inline uint32_t settled_generation() {
    uint32_t generation = code_generation.load(acquire);
    return native_unload_in_progress() ? 0 : generation;
}

inline constexpr unsigned recent_site_bits = 15;
extern std::atomic<Site*> recent_sites[1 << recent_site_bits];

MXT_INLINE std::atomic<Site*>& recent_site(uintptr_t address) {
    return recent_sites[mix(address) >> (64 - recent_site_bits)];
}

const Site& look_up_site(uintptr_t address, uint32_t generation);

// The result stays in place for ever. `generation` is from settled_generation().
MXT_INLINE const Site& site_at(uintptr_t return_address, uint32_t generation) {
    const Site* site = recent_site(return_address).load(acquire);
    if (MXT_LIKELY(site && site->address == return_address && site->generation.load(relaxed) == generation)) {
        return *site;
    }
    return look_up_site(return_address, generation);
}

}  // namespace mxt
