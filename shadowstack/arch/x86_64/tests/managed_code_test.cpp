// Methods laid out by hand as the runtime lays them out. tests/test_unwinding.py has the real thing.
#include "shadowstack/unwind/managed_code.h"

#include "shadowstack/clr_internals/runtime_thread.h"
#include "shadowstack/tests/damage.h"
#include "shadowstack/tests/stacks.h"

using namespace mxt;
using namespace mxt::testing;

namespace {

struct Bytes : std::vector<uint8_t> {
    template <class T>
    void put(size_t offset, std::initializer_list<T> values) {
        resize(std::max(size(), offset + values.size() * sizeof(T)));
        memcpy(data() + offset, values.begin(), values.size() * sizeof(T));
    }
};

constexpr uint32_t body = 0x10, filter = 0x40, handler = 0x50, code_end = 0x60;
constexpr uint32_t body_info = 0x60, funclet_info = 0x70, clauses = 0x90, table = 0xD4;

// What both kinds of code share. The body does `push rbp; push rbx; sub rsp, 24`, a funclet `push rax`.
Bytes method() {
    Bytes bytes;
    bytes.put<uint8_t>(body_info, {0x19, 6, 3, 0, 6, 0x22, 2, 0x30, 1, 0x50});
    bytes.put<uint8_t>(funclet_info, {0x19, 1, 1, 0, 1, 0x02});
    bytes.put<uint32_t>(clauses, {1, 8, 16, handler - body, code_end - body, filter - body, filter - body});
    bytes.put<uint32_t>(
        table, {body, filter, body_info, filter, handler, funclet_info, handler, code_end, funclet_info});
    bytes.resize(0x100);
    return bytes;
}

// The pointers in it need its final address.
Fenced compiled(Bytes bytes = method(), bool has_gdbjit = false) {
    Fenced place(bytes.data(), bytes.size());
    uintptr_t base = place.address();
    uint32_t header = table - (has_gdbjit ? 44 : 36);
    bytes.put<uintptr_t>(body - 8, {base + header});
    bytes.put<uintptr_t>(body + 16, {base + clauses});  // An operand that looks like a header's address.
    bytes.put<uintptr_t>(clauses - 16, {1});
    bytes.put<uintptr_t>(header, {0, base + clauses - 8, base, 0});
    bytes.put<uintptr_t>(table - 12, {base});  // The function ID.
    bytes.put<uint32_t>(table - 4, {3});
    place.replace(bytes);
    return place;
}

Fenced precompiled() {
    constexpr uint32_t optional_header = 0x118, cli_header = 0x200, header = 0x250, methods = 0x280;
    Bytes bytes = method();
    bytes.put<uint16_t>(0, {0x5A4D});
    bytes.put<uint32_t>(0x3C, {optional_header - 24});
    bytes.put<uint16_t>(optional_header, {0x20B});
    bytes.put<uint32_t>(optional_header + 56, {0x290});
    bytes.put<uint32_t>(optional_header + 112 + 14 * 8, {cli_header, 72});
    bytes.put<uint32_t>(cli_header + 64, {header});
    bytes.put<uint32_t>(header, {0x00525452, 0, 0, 2, 102, table, 36, 104, methods, 16});
    bytes.put<uint32_t>(methods, {body, clauses, ~0u, clauses + 24});
    return Fenced(bytes.data(), bytes.size());
}

using Find = bool (*)(uintptr_t, ManagedCode&);

Rule rule_at(Find find, uintptr_t address) {
    ManagedCode code;
    return find(address, code) ? managed_rule(code, address) : Rule{};
}

void check_rule(const Rule& rule, RuleKind kind, int caller_sp, bool restores_fp) {
    CHECK_EQ(rule.kind, kind);
    CHECK_EQ(rule.caller_sp, caller_sp);
    CHECK_EQ(rule.restores_fp, restores_fp);
    CHECK_EQ(rule.saved_fp, restores_fp ? -16 : 0);
}

void check_method(Find find, uintptr_t base) {
    check_rule(rule_at(find, base + body), RuleKind::from_sp, 8, false);
    check_rule(rule_at(find, base + body + 2), RuleKind::from_sp, 24, true);
    check_rule(rule_at(find, base + body + 40), RuleKind::from_sp, 48, true);
    check_rule(rule_at(find, base + filter + 8), RuleKind::from_sp, 16, false);
    check_rule(rule_at(find, base + handler + 8), RuleKind::from_fp, 16, true);
    CHECK_EQ(rule_at(find, base + code_end).kind, RuleKind::unknown);
}

}  // namespace

TEST(compiled_code_is_found_from_inside) { check_method(find_compiled_code, compiled().address()); }

TEST(a_header_with_a_pointer_for_gdb_is_found_too) {
    check_method(find_compiled_code, compiled(method(), true).address());
}

TEST(only_the_frames_of_a_hooked_method_have_entries) {
    uintptr_t base = compiled().address();
    FrameId frame = method_frame(base);
    CHECK_EQ(site_at(base + body + 39, 0).hooked, 0);
    frames[frame].is_hooked = true;
    CHECK_EQ(site_at(base + body + 40, 0).hooked, frame);
    CHECK_EQ(site_at(base + handler + 8, 0).hooked, frame);
    CHECK_EQ(site_at(base + filter + 8, 0).hooked, 0);
}

TEST(a_handler_of_a_replaced_method_skips_both_frames) {
    Bytes bytes = method();
    // It inherits `push rbp; sub rsp, 64`, then does `push rax; sub rsp, 24; lea rbp, [rsp + 24]`.
    bytes.put<uint8_t>(body_info, {0x19, 9, 4, 0, 9, 0x22, 5, 0x02, 0, 0x72, 0, 0x50});
    bytes.put<uint8_t>(body + 9, {0x48, 0x8D, 0x6C, 0x24, 24});
    check_rule(rule_at(find_compiled_code, compiled(bytes).address() + handler + 8), RuleKind::from_fp, 88,
               true);
}

TEST(precompiled_code_is_found_once_its_image_is_known) {
    uintptr_t base = precompiled().address();
    CHECK_EQ(rule_at(find_ready_to_run_code, base + body).kind, RuleKind::unknown);
    CHECK(!add_ready_to_run_image(0) && !add_ready_to_run_image(base + 1) && add_ready_to_run_image(base));
    check_method(find_ready_to_run_code, base);
}

TEST(a_swapped_return_address_is_taken_from_the_runtime) {
    uintptr_t base = compiled().address();
    // Two frames of the method, the inner one returning to a function's start; a zero ends the chain.
    uintptr_t stack[12] = {};
    stack[5] = reinterpret_cast<uintptr_t>(&check_method);
    static uintptr_t thread[64];
    thread[40] = base + body + 41;
    thread[41] = reinterpret_cast<uintptr_t>(&stack[5]);
    runtime_thread_getter = [] { return reinterpret_cast<uintptr_t>(thread); };
    NodeId node = this_walker(false).stack_of_call({base + body + 40, reinterpret_cast<uintptr_t>(stack), 0});
    CHECK(frames_of(node) ==
          std::vector<FrameId>{code_frame(base + body + 41), code_frame(base + body + 40)});
}

TEST(survives_damaged_compiled_code) {
    Fenced code = compiled();
    code.fuzz([&](auto& random) {
        return rule_at(find_compiled_code, code.address() + random() % code_end).kind != RuleKind::unknown;
    });
}

TEST(survives_damaged_images) {
    Fenced image = precompiled();
    image.fuzz([&](auto& random) {
        add_ready_to_run_image(image.address());
        return rule_at(find_ready_to_run_code, image.address() + random() % code_end).kind !=
               RuleKind::unknown;
    });
}
