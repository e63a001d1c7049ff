// The paths from an allocation callback through the runtime's helpers to the allocating method.
#pragma once

#include "shadowstack/unwind/stepper.h"

namespace mxt {

// Millions of objects take the same few paths, each at another depth. So a path is kept as slots counted
// from the stack pointer, and testing those replaces the steps.
class HelperPaths {
public:
    void clear() {
        for (CachedPath& path : paths_) path.from_pc = 0;
    }

    // Gives the innermost managed frame, or the last frame reached if there is none.
    MXT_INLINE Position to_method(const Registers& from, uintptr_t type, Stepper& stepper) {
        // A class mostly comes through the same helper as last time.
        uint8_t& likeliest = path_of_type_[mix(type) >> (64 - type_bits)];
        for (size_t tried = 0; tried < path_count; tried++) {
            size_t index = (likeliest + tried) % path_count;
            const CachedPath& path = paths_[index];
            if (MXT_UNLIKELY(!path.fits(from, stepper))) continue;
            uintptr_t pc = code_address(load<uintptr_t>(from.sp + path.last_pc_slot));
            const Site* site = stepper.site_for(pc, 0);
            if (MXT_UNLIKELY(site->kind != managed_code)) continue;
            likeliest = static_cast<uint8_t>(index);
            return {{pc, from.sp + path.length, load<uintptr_t>(from.sp + path.last_fp_slot)}, site};
        }
        return explore(from, stepper);
    }

private:
    struct Slots {
        static constexpr size_t capacity = 10;

        // Each must hold its value plus `base`.
        MXT_INLINE bool hold(uintptr_t sp, uintptr_t base) const {
            for (size_t index = 0; index < count; index++) {
                if (load<uintptr_t>(sp + offsets[index]) != base + values[index]) return false;
            }
            return true;
        }

        bool add(uintptr_t offset, uintptr_t value);

        uint32_t count;
        uint32_t offsets[capacity];
        uintptr_t values[capacity];
    };

    struct CachedPath {
        MXT_INLINE bool fits(const Registers& from, const Stepper& stepper) const {
            return from.pc == from_pc && (!first_fp || from.fp - from.sp == first_fp) &&
                   stepper.is_on_own_stack(from.sp) && stepper.is_on_own_stack(from.sp + length) &&
                   returns.hold(from.sp, 0) && frame_pointers.hold(from.sp, from.sp);
        }

        uintptr_t from_pc;
        uintptr_t first_fp;  // 0 if no frame needs it.
        uintptr_t length;
        uintptr_t last_pc_slot;
        uintptr_t last_fp_slot;
        Slots returns;
        Slots frame_pointers;
    };

    Position explore(const Registers& from, Stepper& stepper);

    static constexpr size_t path_count = 16;
    static constexpr unsigned type_bits = 10;

    CachedPath paths_[path_count];
    size_t next_;
    uint8_t path_of_type_[1 << type_bits];
};

}  // namespace mxt
