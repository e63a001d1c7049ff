#include "shadowstack/unwind/eh_frame.h"

#include "shadowstack/tests/damage.h"
#include "shadowstack/tests/stacks.h"
#include "shadowstack/unwind/cfi_program.h"

using namespace mxt;
using namespace mxt::testing;

namespace {

constexpr uint8_t sp = dwarf_sp, fp = dwarf_fp, pc = dwarf_pc, returns = 63;
constexpr uintptr_t function = 0x1000;

// Every function starts with its return address just below the caller's stack pointer, which is sp + 8.
Rule rule_at(uintptr_t offset, uintptr_t start, size_t size) {
    static const uint8_t common[] = {0x0C, sp, 8, 0x80 | returns, 1};
    auto common_start = reinterpret_cast<uintptr_t>(common);
    return run_cfi_program(
        {{common_start, common_start + sizeof common}, {start, start + size}, function, 1, -8, returns},
        function + offset);
}

Rule rule_at(uintptr_t offset, const std::vector<uint8_t>& own) {
    return rule_at(offset, reinterpret_cast<uintptr_t>(own.data()), own.size());
}

bool is(const Rule& rule, RuleKind kind, int caller_sp, int saved_fp = 0) {
    return rule.kind == kind && rule.caller_sp == caller_sp && rule.return_address == -8 &&
           rule.saved_fp == saved_fp;
}

const std::vector<uint8_t> framed = {0x41, 0x0E, 16,   0x80 | fp, 2, 0x43,      0x0D, fp,
                                     0x44, 0x0A, 0x0C, sp,        8, 0xC0 | fp, 0x41, 0x0B};
const std::vector<uint8_t> linkage_table = {0x0F, 11,   0x70 + sp, 8,    0x70 + pc % 32, 0,   0x3F,
                                            0x1A, 0x3B, 0x2A,      0x33, 0x24,           0x22};
const std::vector<uint8_t> realigned = {0x10, fp, 2, 0x70 + fp, 0, 0x0F, 3, 0x70 + fp, 0x78, 0x06};

}  // namespace

TEST(follows_a_prologue_and_an_early_return) {
    CHECK(is(rule_at(0, framed), RuleKind::from_sp, 8));
    CHECK(is(rule_at(1, framed), RuleKind::from_sp, 16, -16));
    CHECK(is(rule_at(7, framed), RuleKind::from_fp, 16, -16));
    CHECK(is(rule_at(8, framed), RuleKind::from_sp, 8));
    CHECK(is(rule_at(9, framed), RuleKind::from_fp, 16, -16));
}

TEST(evaluates_the_expressions_of_linkers_and_compilers) {
    CHECK(is(rule_at(16 + 10, linkage_table), RuleKind::from_sp, 8) || dwarf_pc >= 32);
    CHECK(is(rule_at(16 + 11, linkage_table), RuleKind::from_sp, 16) || dwarf_pc >= 32);
    CHECK(is(rule_at(0, realigned), RuleKind::behind_fp, -8));
    CHECK(rule_at(0, realigned).restores_fp);
}

TEST(knows_the_outermost_frame_and_guesses_nothing) {
    CHECK_EQ(rule_at(0, {0x07, returns}).kind, RuleKind::outermost);
    CHECK_EQ(rule_at(0, {0x0D, 3}).kind, RuleKind::unknown);
    CHECK_EQ(rule_at(0, {0x09, fp, 3}).kind, RuleKind::unknown);
    CHECK_EQ(rule_at(0, {0x0B}).kind, RuleKind::unknown);
    CHECK_EQ(rule_at(0, std::vector<uint8_t>(100, 0x0A)).kind, RuleKind::unknown);
}

TEST(survives_damaged_instructions) {
    std::vector<uint8_t> all = framed;
    for (auto* more : {&linkage_table, &realigned}) all.insert(all.end(), more->begin(), more->end());
    Fenced copy(all.data(), all.size());
    copy.fuzz([&](auto& random) {
        return rule_at(random() % 32, copy.address(), all.size()).kind != RuleKind::unknown;
    });
}

#ifndef __arm__  // Its modules have other tables.
TEST(survives_damaged_tables) {
    Plugin plugin(small_plugin_path);
    const NativeModule& real = native_module(native_module_at(plugin.address()));
    // The index and the descriptions are neighbours, and all their links are relative.
    uintptr_t start = real.unwind_index;
    Fenced copy(reinterpret_cast<void*>(start), 256);
    NativeModule moved{};
    moved.unwind_index = copy.address();
    uintptr_t address = plugin.address() - start + copy.address();
    CHECK(eh_frame_starts_at(moved, address) && !eh_frame_starts_at(moved, address + 1));
    copy.fuzz([&](auto& random) {
        return eh_frame_rule(moved, address + random() % 24).kind != RuleKind::unknown;
    });
}
#endif
