// The places seen inside hooked methods. The shadow stack knows only methods; these give them lines.
#pragma once

#include "shadowstack/tree/frames.h"

namespace mxt {

enum class CallSiteId : uint32_t {};

struct CallSite {
    FrameId site;
    FrameId callee;      // 0 where the site allocated.
    uint32_t allocated;  // The profiler's number for what it allocated.
    uint8_t size_class;  // Tells apart two lines that allocate the same type.
};

extern InternTable<CallSiteId, CallSite, 14> call_sites;

inline void note_call_site(CallSite seen) {
    call_sites.intern(
        mix(static_cast<uint32_t>(seen.site), static_cast<uint32_t>(seen.callee) ^ seen.allocated),
        [=](const CallSite& known) {
            return known.site == seen.site && known.callee == seen.callee &&
                   known.allocated == seen.allocated && known.size_class == seen.size_class;
        },
        [=](CallSite& fresh) { fresh = seen; });
}

}  // namespace mxt
