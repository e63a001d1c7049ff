// Follows what the program and the runtime map: whose it is, and which stack put it to use.
#pragma once

#include "profiler_native/heaps/mapped/accounts.h"
#include "shadowstack/arch/registers.h"

namespace mxt {

// Whole pages.
struct Pages {
    Pages(const void* address, size_t size);

    uintptr_t start;
    uintptr_t end;
};

// Call these after the kernel has succeeded.
void note_map(Pages pages, const void* hint, int protection, int flags, int file, const Registers& from);
void note_protect(Pages pages, int protection, const Registers& from);

// Once pages are given up another thread can map them, so only what was there before the call is released.
uint64_t mapping_serial();
void note_unmap(Pages pages, uint64_t serial_before);

// `old` is what range_at said before the call.
Range range_at(const void* address);
void note_remap(Pages pages, const Range& old, const Registers& from);

// A pool reports blocks in this mapping, so they are counted and the mapping is not.
void note_pool(const void* address);

// Held by a thread while it waits for the writer. If it is in a signal handler that has interrupted one of
// the calls above, it has their lock, and the writer must not wait for that.
struct WaitingForWriter {
    WaitingForWriter();
    ~WaitingForWriter();
};

// The rest is for the writer.

// Neighbours with one owner come as one. Returns false if the copy could not be made.
bool copy_ranges(Vector<Range>& copy);

// For memory that the loader maps, which stays out of the table. Fills in the range's account.
void charge_library(Range& range, CounterId counter);
void release_library(const Range& range);

void clear_resident_shares();
void add_resident_share(AccountId account, int64_t bytes);

void restart_mapped_peak();
void report_mapped_changes(Changes& changes);

}  // namespace mxt
