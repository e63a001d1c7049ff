#include "profiler_native/capture/mappings/mapped_heap.h"

#include <sys/mman.h>

#include "profiler_native/capture/mappings/callers.h"
#include "profiler_native/capture/mappings/mapped_lock.h"
#include "profiler_native/model/block.h"
#include "profiler_native/model/losses.h"
#include "profiler_native/model/switches.h"
#include "shadowstack/clr_internals/address_space.h"

namespace mxt {
namespace {

using namespace mapped;

RangeTable ranges;
std::atomic<uint64_t> last_serial{0};

// With W^X the runtime keeps its code in one file, and maps a part of it a second time for each write.
std::atomic<int> code_file{-1};

bool is_counted(Part part) { return part != Part::gc && part != Part::malloc; }

bool insert(const Range& range) {
    bool fits = ranges.insert(range);
    if (!fits) count_loss(Loss::blocks_past_memory_cap);
    return fits;
}

void cut_at(Range& range, uintptr_t address) {
    if (address <= range.start || address >= range.end) return;
    Range rest = range;
    rest.start = address;
    range.end = address;
    accounts.add_piece(rest);
    if (!insert(rest)) accounts.release(rest);
}

// Calls `change` with each part of a `wanted` range that lies within the pages, cut to fit.
template <class Wanted, class Change>
void for_each_within(Pages pages, Wanted wanted, Change change) {
    Range* range;
    for (uintptr_t at = pages.start; (range = ranges.first_after(at)) && range->start < pages.end;) {
        if (!wanted(*range)) {
            at = range->end;
        } else if (range->start < pages.start) {
            cut_at(*range, pages.start);
        } else {
            cut_at(*range, pages.end);
            at = range->end;
            change(*range);
        }
    }
}

void erase(Pages pages, uint64_t up_to_serial) {
    for_each_within(
        pages, [&](const Range& range) { return range.serial <= up_to_serial; },
        [](Range& range) {
            accounts.release(range);
            ranges.erase(range.start);
        });
}

void put(Pages pages, Part part, bool in_use, const Caller& caller, CounterId counter) {
    erase(pages, UINT64_MAX);
    uint64_t serial = last_serial.fetch_add(1, relaxed) + 1;
    Range range{pages.start, pages.end, serial, accounts.of(counter), caller.module, Birth::now.load(relaxed),
                part,        in_use};
    if (insert(range)) accounts.allocate(range);
}

void add(Pages pages, Part part, bool in_use, const Caller& caller, const Registers& from) {
    bool counts = in_use && is_counted(part);
    CounterId counter = counts ? mapping_counter(caller.module, pages.end - pages.start, from) : CounterId{};
    update([&] { put(pages, part, in_use, caller, counter); });
}

}  // namespace

Pages::Pages(const void* address, size_t size) : start(reinterpret_cast<uintptr_t>(address)) {
    static std::atomic<uintptr_t> page_mask{0};
    if (!page_mask.load(relaxed)) page_mask.store(static_cast<uintptr_t>(getpagesize()) - 1, relaxed);
    end = (start + size + page_mask.load(relaxed)) & ~page_mask.load(relaxed);
}

void note_map(Pages pages, const void* hint, int protection, int flags, int file, const Registers& from) {
    bool is_anonymous = flags & MAP_ANONYMOUS;
    bool is_shared_file = !is_anonymous && flags & MAP_SHARED;
    bool in_use = protection != PROT_NONE;
    if (is_shared_file && in_use && !hint && file == code_file.load(relaxed)) return;

    Caller caller = caller_at(from.pc);
    Part part = flags & MAP_STACK ? Part::stacks : caller.part;
    if (part == Part::runtime && !in_use) {
        if (is_shared_file) code_file.store(file, relaxed);
        if (is_anonymous && !hint && is_gc_reservation(pages.end - pages.start)) part = Part::gc;
    }
    if (flags & MAP_FIXED) {
        // This is how the GC and pools give pages back and keep their addresses.
        Range old = range_at(hint);
        if (!is_counted(old.part) && is_anonymous && pages.end <= old.end) return;
    }
    add(pages, part, in_use, caller, from);
}

void note_protect(Pages pages, int protection, const Registers& from) {
    bool in_use = protection != PROT_NONE;
    auto changes = [&](const Range& range) { return range.in_use != in_use && is_counted(range.part); };
    bool is_known = false, is_first_use = false;
    update([&] {
        Range* first = ranges.first_after(pages.start);
        is_known = first && first->start < pages.end;
        // Pages that were in use before stay with the stack that they had.
        for_each_within(pages, changes, [&](Range& cut) {
            if (in_use && cut.account == AccountId{}) {
                is_first_use = true;
                return;
            }
            accounts.release(cut);
            cut.in_use = in_use;
            accounts.allocate(cut);
        });
    });
    if (!in_use || (is_known && !is_first_use)) return;

    Caller caller = caller_at(from.pc);
    if (!is_known) {
        // The runtime reserves the room for its code before it loads a profiler.
        if (caller.part == Part::runtime) add(pages, Part::runtime, true, caller, from);
        return;
    }
    CounterId counter = mapping_counter(caller.module, pages.end - pages.start, from);
    update([&] {
        for_each_within(pages, changes, [&](Range& cut) {
            cut.in_use = true;
            cut.account = accounts.of(counter);
            cut.born = Birth::now.load(relaxed);
            accounts.allocate(cut);
        });
    });
}

uint64_t mapping_serial() { return last_serial.load(acquire); }

void note_unmap(Pages pages, uint64_t serial_before) {
    update([&] { erase(pages, serial_before); });
}

Range range_at(const void* address) {
    Range found{};
    update([&] {
        Range* range = ranges.first_after(reinterpret_cast<uintptr_t>(address));
        if (range && range->start <= reinterpret_cast<uintptr_t>(address)) found = *range;
    });
    return found;
}

void note_remap(Pages pages, const Range& old, const Registers& from) {
    Caller caller = caller_at(from.pc);
    add(pages, old.end ? old.part : caller.part, old.in_use || !old.end, caller, from);
}

void note_pool(const void* address) {
    update([&] {
        Range* range = ranges.first_after(reinterpret_cast<uintptr_t>(address));
        if (!range || range->start > reinterpret_cast<uintptr_t>(address) || !is_counted(range->part)) return;
        accounts.release(*range);
        range->part = Part::malloc;
        range->account = {};
    });
}

WaitingForWriter::WaitingForWriter() {
    if (this_thread.mapping) is_holder_waiting.store(true);
}

WaitingForWriter::~WaitingForWriter() {
    if (this_thread.mapping) is_holder_waiting.store(false);
}

bool copy_ranges(Vector<Range>& copy) {
    bool is_whole = true;
    copy.clear();
    return update_if_free([&] {
               for (Range* range = ranges.first_after(0); range; range = ranges.first_after(range->end)) {
                   Range* last = copy.empty() ? nullptr : &copy.back();
                   if (last && last->end == range->start && last->account == range->account &&
                       last->part == range->part && last->module == range->module) {
                       last->end = range->end;
                   } else {
                       is_whole &= copy.push(*range);
                   }
               }
           }) &&
           is_whole;
}

void charge_library(Range& range, CounterId counter) {
    update_if_free([&] {
        range.account = accounts.of(counter);
        accounts.allocate(range);
    });
}

void release_library(const Range& range) {
    update_if_free([&] { accounts.release(range); });
}

void clear_resident_shares() { accounts.clear_resident(); }
void add_resident_share(AccountId account, int64_t bytes) { accounts.add_resident(account, bytes); }

void restart_mapped_peak() {
    update([] { accounts.restart_peak(); });
}

void report_mapped_changes(Changes& changes) {
    update_if_free([&] { accounts.report(changes); });
}

}  // namespace mxt
