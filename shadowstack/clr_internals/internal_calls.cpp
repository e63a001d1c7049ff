#include "shadowstack/clr_internals/internal_calls.h"

#include <unistd.h>

#include <cstring>

#include "shadowstack/base/elf_image.h"
#include "shadowstack/clr_internals/runtime_library.h"

namespace mxt {

const uintptr_t* find_internal_call(const char* name) {
    ElfImage image = ElfImage::holding(runtime_address());
    size_t length = strlen(name) + 1;
    return image.find_word([&](const uintptr_t* word, size_t words_after) MXT_UNCHECKED {
        return word[0] && words_after && image.holds(word[0], PF_X) && image.holds(word[1], PF_R, length) &&
               __builtin_strncmp(reinterpret_cast<const char*>(word[1]), name, length) == 0;
    });
}

GcLatencyMode::GcLatencyMode() {
    if (const uintptr_t* slot = find_internal_call("GetGCLatencyMode"))
        get_ = reinterpret_cast<uint32_t (*)()>(*slot);
}

GcPauseTotal::GcPauseTotal() {
    if (const uintptr_t* slot = find_internal_call("_GetTotalPauseDuration"))
        get_ = reinterpret_cast<int64_t (*)()>(*slot);
}

GcHardLimit::GcHardLimit() : physical_memory_(int64_t{sysconf(_SC_PHYS_PAGES)} * getpagesize()) {
    if (const uintptr_t* slot = find_internal_call("GetMemoryInfo"))
        fill_ = reinterpret_cast<void (*)(void*, int32_t)>(*slot);
}

int64_t GcHardLimit::bytes() const {
    if (!fill_) return 0;
    // It only fills the fields of a GCMemoryInfoData, which has about 40 such words.
    int64_t object[128] = {};
    fill_(object, 0);
    int64_t available = object[2];
    return available > 0 && available < physical_memory_ ? available : 0;
}

}  // namespace mxt
