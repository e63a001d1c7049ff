// The recorder's only words on the program's standard error.
#pragma once

namespace mxt {

void remember_standard_error();

// Says nothing if the descriptor has become another file since, or if writing would block or raise SIGPIPE.
void complain(const char* problem, const char* detail = "");

}  // namespace mxt
