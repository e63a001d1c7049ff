#include "shadowstack/clr_internals/gc_failure.h"

#include "shadowstack/base/elf_image.h"
#include "shadowstack/clr_internals/method_table.h"
#include "shadowstack/clr_internals/runtime_library.h"

namespace mxt {
namespace {

// As in the runtime's gcinterface.dac.h.
struct OomHistory {
    uint32_t reason;
    uintptr_t size, reserved, allocated, gc;
    uint32_t failed_step;
    uintptr_t step_size, available_megabytes;
    uint32_t is_for_loh;
};

constexpr uintptr_t largest_object = UINTPTR_MAX >> (sizeof(void*) == 8 ? 20 : 1);
constexpr size_t history_words = sizeof(OomHistory) / sizeof(uintptr_t);

struct Search {
    uint32_t first_gc, last_gc;
    uint64_t size = 0;

    MXT_UNCHECKED bool matches(const uintptr_t* words) {
        OomHistory found;
        __builtin_memcpy(&found, words, sizeof found);
        // With reasons 1 and 5, a lack of budget, the size is not the object's. Only a small object has a
        // segment.
        bool is_it = found.gc >= first_gc && found.gc <= last_gc && found.reason >= 2 && found.reason != 5 &&
                     found.reason <= 6 && found.failed_step <= 5 && found.is_for_loh <= 1 &&
                     found.size % sizeof(void*) == 0 && found.size >= 3 * sizeof(void*) &&
                     found.size <= largest_object &&
                     (found.reserved ? found.allocated > smallest_page && found.allocated <= found.reserved
                                     : !found.allocated && found.size >= smallest_page);
        if (is_it) size = found.size;
        return is_it;
    }

    // Server GC has a static array of pointers to its heaps.
    bool is_in_heaps_at(uintptr_t array) {
        constexpr size_t most_heaps = 64, heap_bytes = 32 << 10, piece_words = 256;
        if (array < smallest_page || array % sizeof(void*)) return false;
        for (size_t index = 0; index < most_heaps; index++) {
            uintptr_t heap = peek_word(array, index), words[piece_words + history_words];
            if (heap < smallest_page || heap % sizeof(void*)) return false;
            for (size_t offset = 0; offset < heap_bytes; offset += piece_words * sizeof(void*)) {
                if (!peek(heap + offset, words)) {
                    if (!offset) return false;
                    break;
                }
                for (size_t word = 0; word < piece_words; word++) {
                    if (matches(words + word)) return true;
                }
            }
        }
        return false;
    }
};

}  // namespace

uint64_t size_of_failed_allocation(uint32_t first_gc, uint32_t last_gc) {
    ElfImage image = ElfImage::holding(runtime_address());
    Search search{first_gc, last_gc};
    if (image.find_word([&](const uintptr_t* word, size_t after) {
            return after >= history_words && search.matches(word);
        }))
        return search.size;
    image.find_word([&](const uintptr_t* word, size_t) MXT_UNCHECKED {
        return !image.holds(*word) && !image.holds(*word < smallest_page ? 0 : peek_word(*word)) &&
               search.is_in_heaps_at(*word);
    });
    return search.size;
}

}  // namespace mxt
