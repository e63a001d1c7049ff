#include "shadowstack/tests/damage.h"
#include "shadowstack/tests/stacks.h"
#include "shadowstack/unwind/cpu.h"

using namespace mxt;
using namespace mxt::testing;

namespace {

// Four functions, 0x100 bytes apart and starting 0x100 after the index, and then the longer descriptions.
constexpr uint32_t tables[] = {
    0x100 - 0,  0x8002A9B0,              // add sp, 12; pop {r4, r5, lr}
    0x200 - 8,  1,                       // Cannot be unwound.
    0x300 - 16, 12,                      //
    0x400 - 24, 12,                      //
    0x81019741, 0x8409B0B0,              // mov sp, r7; sub sp, 8; pop {r4, r7, lr}
    0x00001000, 0x01B2011F, 0xC9818480,  // A personality. add sp, 0x208 + 128; vpop {d8, d9}; pop {r11, lr}
};

Rule rule_at(const Fenced& place, uintptr_t offset) {
    NativeModule module{};
    module.unwind_index = place.address();
    module.unwind_index_size = 4 * 8;
    return native_rule(module, place.address() + offset);
}

}  // namespace

TEST(reads_each_kind_of_entry) {
    Fenced place(tables, sizeof tables);
    Rule rule = rule_at(place, 0x200);
    CHECK(rule.kind == RuleKind::from_sp && rule.caller_sp == 24 && rule.return_address == -4);
    CHECK(!rule.restores_fp && !rule.saved_thumb_fp);
    rule = rule_at(place, 0x310);
    CHECK(rule.kind == RuleKind::from_thumb_fp && rule.caller_sp == 4 && rule.saved_thumb_fp == -8);
    rule = rule_at(place, 0x410);
    CHECK(rule.kind == RuleKind::from_sp && rule.caller_sp == 0x208 + 128 + 24 && rule.saved_fp == -8);
    CHECK_EQ(rule_at(place, 0x210).kind, RuleKind::unknown);
    CHECK_EQ(rule_at(place, 0x10).kind, RuleKind::unknown);
}

TEST(survives_damaged_tables) {
    Fenced place(tables, sizeof tables);
    place.fuzz([&](auto& random) { return rule_at(place, random() % 0x500).kind != RuleKind::unknown; });
}
