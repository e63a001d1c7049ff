#include "shadowstack/clr_internals/single_file.h"

#include <link.h>
#include <sys/auxv.h>

#include "shadowstack/base/cursor.h"

namespace mxt {
namespace {

constexpr uint64_t signature[] = {0x3820616AB902128B, 0x32A0D71402937B72};  // Its first half.
constexpr uintptr_t largest_data = 4 << 20;                                 // An apphost has far less.

uint64_t offset_in(uintptr_t start, uintptr_t size) {
    if (size > largest_data) return 0;
    for (uintptr_t at = start + sizeof(uint64_t); at + sizeof signature <= start + size; at++) {
        if (load<uint64_t>(at) == signature[0] && load<uint64_t>(at + sizeof(uint64_t)) == signature[1])
            return load<uint64_t>(at - sizeof(uint64_t));
    }
    return 0;
}

}  // namespace

uint64_t bundle_manifest_offset() {
    auto* segments = reinterpret_cast<const ElfW(Phdr)*>(getauxval(AT_PHDR));
    // The segment that describes this table comes first.
    if (!segments || segments->p_type != PT_PHDR) return 0;
    uintptr_t bias = reinterpret_cast<uintptr_t>(segments) - segments->p_vaddr;
    for (auto *segment = segments, *end = segments + getauxval(AT_PHNUM); segment != end; segment++) {
        if (segment->p_type != PT_LOAD || !(segment->p_flags & PF_W)) continue;
        if (uint64_t offset = offset_in(bias + segment->p_vaddr, segment->p_filesz)) return offset;
    }
    return 0;
}

}  // namespace mxt
