// What to call a thread. The kernel keeps 15 bytes of a name; the runtime knows all of a managed one.
#pragma once

#include "shadowstack/base/strings.h"

namespace mxt {

// `thread` is the runtime's ID. A thread can be named before it starts, and by another thread.
void name_managed_thread(uintptr_t thread, StringId name);
void start_managed_thread(uintptr_t thread, pid_t system_id);
void end_managed_thread(uintptr_t thread);

// Empty unless the runtime has named the thread since the recorder came.
StringId managed_name_of(pid_t system_id);

StringId current_thread_name();

}  // namespace mxt
