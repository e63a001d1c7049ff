// A loaded ELF file: its segments, its relocations, and the slots that they filled.
#pragma once

#include <link.h>

#include "shadowstack/base/strings.h"

namespace mxt {

struct ImportSlot {
    const char* name;
    std::atomic<uintptr_t>* place;
    uintptr_t own_address;  // What the file's own symbol table says, or 0.
    bool is_defined_here;
    bool is_call;  // Only calls go through it, and the loader may not have bound it yet.
};

class ElfImage {
public:
    ElfImage() = default;
    explicit ElfImage(const dl_phdr_info& info)
        : bias_(info.dlpi_addr), headers_(info.dlpi_phdr), header_count_(info.dlpi_phnum) {}

    // The file that holds `address`, or an empty image. It takes the loader's lock.
    static ElfImage holding(uintptr_t address);

    uintptr_t bias() const { return bias_; }

    // Whether `length` bytes from `address` lie in one segment that has these PF_* flags.
    bool holds(uintptr_t address, uint32_t flags = 0, size_t length = 1) const;

    // The first word of the writable segments for which `matches(word, words_after_it)` is true, or null.
    template <class Matches>
    uintptr_t* find_word(Matches matches) const {
        for (auto* segment = headers_; segment != headers_ + header_count_; segment++) {
            if (segment->p_type != PT_LOAD || !(segment->p_flags & PF_W)) continue;
            uintptr_t start = bias_ + segment->p_vaddr;
            auto* word = reinterpret_cast<uintptr_t*>(start - start % sizeof(uintptr_t));
            for (size_t left = segment->p_memsz / sizeof(uintptr_t); left--; word++) {
                if (matches(word, left)) return word;
            }
        }
        return nullptr;
    }

    // The slots of all relocations that name a symbol.
    void for_each_slot(void (*visit)(const ElfImage&, const ImportSlot&, void* data), void* data) const;

    // Stores `value` if `place` still holds `expected`. Returns false if it cannot be written.
    bool replace(std::atomic<uintptr_t>& place, uintptr_t expected, uintptr_t value) const;

private:
    const ElfW(Phdr) * segment(uint32_t type) const;
    uintptr_t dynamic_value(intptr_t tag) const;
    uintptr_t dynamic_address(intptr_t tag) const;

    uintptr_t bias_ = 0;
    const ElfW(Phdr) * headers_ = nullptr;
    size_t header_count_ = 0;
};

}  // namespace mxt
