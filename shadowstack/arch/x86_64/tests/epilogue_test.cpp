#include "shadowstack/unwind/x86_64/epilogue.h"

#include <dlfcn.h>

#include "shadowstack/base/cursor.h"
#include "shadowstack/tests/check.h"
#include "shadowstack/unwind/eh_frame.h"

using namespace mxt;

// A function that keeps a frame pointer can be unwound from either register.
static bool agree(const Rule& found, const Rule& table) {
    bool is_comparable = found.kind == table.kind;
    if (!is_comparable && table.kind != RuleKind::from_fp) return false;
    return (!is_comparable || found.caller_sp == table.caller_sp) && found.restores_fp == table.restores_fp &&
           (!found.restores_fp || found.saved_fp == table.saved_fp);
}

TEST(agrees_with_the_tables_of_glibc_at_its_calls) {
    auto inside = reinterpret_cast<uintptr_t>(dlsym(RTLD_DEFAULT, "gnu_get_libc_version"));
    const NativeModule& libc = native_module(native_module_at(inside));
    AddressRange code{libc.start, libc.tables.start - libc.start};
    int calls = 0, known = 0, wrong = 0;
    Cursor bytes;
    for (uintptr_t address = code.start; code.holds(address + 5); address++) {
        if (bytes.at<uint8_t>(address) != 0xE8) continue;
        uintptr_t after = address + 5, callee = after + static_cast<uintptr_t>(bytes.next<int32_t>());
        if (!code.holds(callee) || !eh_frame_starts_at(libc, callee)) continue;
        Rule table = eh_frame_rule(libc, after - 1), found = rule_from_epilogue(code, after);
        if (table.kind > RuleKind::from_fp) continue;
        calls++;
        known += found.kind != RuleKind::unknown;
        wrong += found.kind != RuleKind::unknown && !agree(found, table);
    }
    fprintf(stderr, "%d calls, %d known, %d wrong\n", calls, known, wrong);
    // The rest are mostly calls that never return.
    CHECK(calls > 5000 && known > calls * 3 / 4);
    CHECK_EQ(wrong, 0);
}
