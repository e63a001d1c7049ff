// The unwind codes are those that Clang's assembler gives for each prologue.
#include "shadowstack/tests/xdata_method.h"

using namespace mxt;
using namespace mxt::testing;

namespace {

// stp x29, x30, [sp, -48]!; stp x19, x20, [sp, 32]; mov x29, sp
const std::vector<uint8_t> small = {0xE1, 0xC8, 0x04, 0x85, 0xE4};
// stp d8, d9, [sp, -32]!; str x19, [sp, 16]; sub sp, sp, 4096; stp x29, x30, [sp, 16]; add x29, sp, 16
const std::vector<uint8_t> large = {0xE2, 0x02, 0x42, 0xC1, 0x00, 0xD0, 0x02, 0xDA, 0x03, 0xE4};
// stp x25, x26, [sp, -48]!; stp x27, x28, [sp, 16]; stp x29, x30, [sp, 32]; sub sp, sp, 65536
const std::vector<uint8_t> funclet = {0xE0, 0x00, 0x10, 0x00, 0xE6, 0xE6, 0xCD, 0x85, 0xE4};

}  // namespace

TEST(reads_prologues) {
    CHECK(is(XdataMethod(small, funclet).rule_at(20), RuleKind::from_fp, 48, -40, -48));
    XdataMethod method(large, funclet);
    CHECK(is(method.rule_at(method.body + 20), RuleKind::from_fp, 4112, -4104, -4112));
    CHECK(is(method.rule_at(method.filter + 20), RuleKind::from_sp, 65584, -8, -16));
    CHECK(is(method.rule_at(method.handler + 20), RuleKind::from_fp, 4112, -4104, -4112));
    CHECK_EQ(method.rule_at(method.end).kind, RuleKind::unknown);
}

// stp x19, x20, [sp, -96]!; the five pairs up to x29 and x30; add x29, sp, 80; sub sp, sp, 640
TEST(finds_the_frame_record_at_the_end_of_a_run_of_pairs) {
    XdataMethod method({0xC0, 0x28, 0xE2, 0x0A, 0xE6, 0xE6, 0xE6, 0xE6, 0xE6, 0x2C, 0xE4}, funclet);
    CHECK(is(method.rule_at(20), RuleKind::from_fp, 16, -8, -16));
}

TEST(walks_through_signed_return_addresses) {
    XdataMethod method(small, funclet);
    uintptr_t stack[12] = {};  // Two frames; a zero ends the chain.
    stack[0] = reinterpret_cast<uintptr_t>(&stack[6]);
    register uintptr_t link asm("x30") = method.address(24);
    asm volatile("hint #25" : "+r"(link));  // paciasp
    stack[1] = link;
    auto sp = reinterpret_cast<uintptr_t>(stack);
    CHECK(frames_of(this_walker(false).stack_of_call({method.address(20), sp, sp})) ==
          std::vector<FrameId>{code_frame(method.address(24)), code_frame(method.address(20))});
}

TEST(survives_damaged_compiled_code) { XdataMethod(large, funclet).fuzz(); }
