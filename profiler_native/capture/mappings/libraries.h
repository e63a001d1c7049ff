// Charges each library that dlopen brings in to the stack that asked for it.
#pragma once

#include "profiler_native/heaps/mapped/range_table.h"
#include "shadowstack/arch/registers.h"

namespace mxt {

// Call before the loader does the work.
void note_dlopen(const char* path, const Registers& from);

// For the writer: catches up with the loader's list, and then tells whose an address is.
void update_libraries();
AccountId library_account_at(uintptr_t address);

}  // namespace mxt
