// The runtime's ELF file as it is loaded, for finding variables and tables that it does not export.
#pragma once

#include <link.h>

#include <cstddef>
#include <cstdint>

namespace mxt {

class RuntimeImage {
public:
    // It takes the loader's lock, which the other functions do not.
    RuntimeImage();

    // Whether all of the range lies in one loaded segment that has these PF_* flags.
    bool holds(uintptr_t address, size_t length, uint32_t flags) const;

    // The first word of the writable segments for which `matches(word, words_after_it)` is true, or null.
    template <class Matches>
    uintptr_t* find_word(Matches matches) const {
        for (auto* segment = segments_; segment != segments_ + count_; segment++) {
            if (segment->p_type != PT_LOAD || !(segment->p_flags & PF_W)) continue;
            uintptr_t start = bias_ + segment->p_vaddr;
            auto* word = reinterpret_cast<uintptr_t*>(start - start % sizeof(uintptr_t));
            for (size_t left = segment->p_memsz / sizeof(uintptr_t); left--; word++) {
                if (matches(word, left)) return word;
            }
        }
        return nullptr;
    }

private:
    uintptr_t bias_ = 0;
    const ElfW(Phdr) * segments_ = nullptr;
    size_t count_ = 0;
};

}  // namespace mxt
