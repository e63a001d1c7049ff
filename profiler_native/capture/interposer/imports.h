// Brings the allocations of a process that was not preloaded to the interposer, by rewriting the slots
// through which its libraries call malloc and the rest.
#pragma once

namespace mxt {

void redirect_imports();
void restore_imports();
bool is_redirecting_imports();

// Catches up with the libraries loaded since. It is cheap when there are none.
void redirect_new_imports();

// The definition that the program's own calls are bound to, or null.
void* find_global(const char* name);

}  // namespace mxt
