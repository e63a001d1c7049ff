#include "shadowstack/clr_internals/unreported_objects.h"

#include "shadowstack/base/elf_image.h"
#include "shadowstack/clr_internals/internal_calls.h"

namespace mxt {
namespace {

void* decline_to_allocate(void*) { return nullptr; }

}  // namespace

bool disable_unreported_allocation() {
    auto slot = reinterpret_cast<uintptr_t>(find_internal_call("InternalAllocNoChecks_FastPath"));
    if (!slot) return false;
    auto& function = *reinterpret_cast<std::atomic<uintptr_t>*>(slot);
    return ElfImage::holding(slot).replace(function, function.load(relaxed),
                                           reinterpret_cast<uintptr_t>(&decline_to_allocate));
}

}  // namespace mxt
