// The unwind codes are those that Clang's assembler gives for each prologue.
#include "shadowstack/tests/xdata_method.h"

using namespace mxt;
using namespace mxt::testing;

namespace {

// push {r0-r3}; push {r4, r7, r11, lr}; add r11, sp, #8; vpush {d8-d9}; sub sp, #24
const std::vector<uint8_t> hooked = {0x06, 0xE1, 0xFC, 0xA8, 0x90, 0xEC, 0x0F, 0xFF};
// push {r4-r11, lr}; add r11, sp, #28; sub sp, #2004; mov r9, sp
const std::vector<uint8_t> growing = {0xC9, 0xE9, 0xF5, 0xFC, 0xDF, 0xFF};
// push {r4-r6, lr}; sub sp, #8192
const std::vector<uint8_t> funclet = {0xF9, 0x08, 0x00, 0xD6, 0xFF};

}  // namespace

TEST(reads_prologues) {
    CHECK(is(XdataMethod(growing, funclet).rule_at(20), RuleKind::from_fp, 8, -4, -8, -24));
    XdataMethod method(hooked, funclet);
    CHECK(is(method.rule_at(method.body + 20), RuleKind::from_sp, 72, -20, -24, -28));
    CHECK(is(method.rule_at(method.filter + 20), RuleKind::from_sp, 8208, -4, 0));
    CHECK(is(method.rule_at(method.handler + 20), RuleKind::from_fp, 24, -20, -24, -28));
    CHECK_EQ(method.rule_at(method.end).kind, RuleKind::unknown);
}

TEST(walks_through_thumb_return_addresses) {
    XdataMethod method(hooked, funclet);
    uintptr_t stack[36] = {};  // Two frames; a zero ends the chain.
    stack[13] = method.address(24) | 1;
    NodeId node =
        this_walker(false).stack_of_call({method.address(20), reinterpret_cast<uintptr_t>(stack), 0});
    CHECK(frames_of(node) ==
          std::vector<FrameId>{code_frame(method.address(24)), code_frame(method.address(20))});
}

TEST(survives_damaged_compiled_code) { XdataMethod(hooked, funclet).fuzz(); }
