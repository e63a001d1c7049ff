// Gives each distinct value a small number, without locks and without ever rehashing.
#pragma once

#include "shadowstack/base/slab.h"

namespace mxt {

using TrieRoot = std::atomic<uint32_t>;

// Values hang in binary tries that branch on their hash. The caller owns the roots, so a trie can be as
// local as the children of one node. A lost race leaves an unused duplicate behind.
template <class Id, class T, Use use = Use::stacks>
class Interner {
public:
    // `matches(const T&)` recognises the value and `fill(T&)` makes it. Returns 0 when memory is refused.
    template <class Matches, class Fill>
    MXT_INLINE Id intern(TrieRoot& root, uint64_t hash, Matches matches, Fill fill) {
        uint32_t fresh = 0;
        for (TrieRoot* link = &root;; hash <<= 1) {
            uint32_t index = link->load(acquire);
            if (index == 0 || index == no_child) {
                if (!fresh && !(fresh = make(fill))) return Id{};
                if (link->compare_exchange_strong(index, fresh, std::memory_order_acq_rel)) return Id{fresh};
            }
            Cell& cell = cells_[index];
            if (matches(cell.value)) return found(cell, index);
            link = &cell.children[hash >> 63];
        }
    }

    // Returns 0 if the value is not there yet.
    template <class Matches>
    MXT_INLINE Id find(const TrieRoot& root, uint64_t hash, Matches matches) const {
        for (uint32_t index = root.load(acquire); index != 0 && index != no_child; hash <<= 1) {
            const Cell& cell = cells_[index];
            if (matches(cell.value)) return found(cell, index);
            index = cell.children[hash >> 63].load(acquire);
        }
        return Id{};
    }

    T& operator[](Id id) const { return cells_[static_cast<uint32_t>(id)].value; }

    // Numbers up to this one are taken, but the newest may not be filled in yet.
    uint32_t last() const { return cells_.last(); }
    bool is_filled(uint32_t index) const { return cells_[index].children[1].load(acquire) != 0; }

    // A number is taken a few instructions before its record is filled in. False if that thread has stalled.
    bool wait_until_filled(uint32_t index) const {
        constexpr unsigned patience = 20000;
        for (unsigned attempt = 0; !is_filled(index); attempt++) {
            if (attempt == patience) return false;
            back_off(attempt);
        }
        return true;
    }

private:
    static constexpr uint32_t no_child = ~0u;

    struct Cell {
        T value;
        TrieRoot children[2];
    };

    // A program repeats itself, so the values that were made next are likely to be wanted next.
    MXT_INLINE static Id found(const Cell& cell, uint32_t index) {
        prefetch_after<for_reading>(&cell);
        return Id{index};
    }

    template <class Fill>
    uint32_t make(Fill fill) {
        uint32_t index = cells_.add();
        if (!index) return 0;
        fill(cells_[index].value);
        cells_[index].children[1].store(no_child, release);
        return index;
    }

    Slab<Cell, use> cells_;
};

// An interner with roots of its own, picked by the top of the hash.
template <class Id, class T, unsigned root_bits, Use use = Use::stacks>
class InternTable : public Interner<Id, T, use> {
public:
    template <class Matches, class Fill>
    MXT_INLINE Id intern(uint64_t hash, Matches matches, Fill fill) {
        return Interner<Id, T, use>::intern(roots_[hash >> (64 - root_bits)], hash << root_bits, matches,
                                            fill);
    }

    template <class Matches>
    Id find(uint64_t hash, Matches matches) const {
        return Interner<Id, T, use>::find(roots_[hash >> (64 - root_bits)], hash << root_bits, matches);
    }

private:
    TrieRoot roots_[1u << root_bits] = {};
};

}  // namespace mxt
