// A method laid out by hand as the runtime lays it out on either ARM CPU.
#pragma once

#include "shadowstack/tests/damage.h"
#include "shadowstack/tests/stacks.h"
#include "shadowstack/unwind/managed_code.h"

namespace mxt::testing {

class XdataMethod {
public:
    // Offsets in the code. Each part is 32 bytes long.
    static constexpr uint32_t body = 0, filter = 32, handler = 64, end = 96;

    XdataMethod(std::vector<uint8_t> body_codes, std::vector<uint8_t> funclet_codes) {
        constexpr bool is_wide = sizeof(uintptr_t) == 8;
        constexpr uint32_t with_handler = 1 << 20, four_words = 4u << (is_wide ? 27 : 28);
        constexpr uint32_t start = offsetof(Layout, code);
        uintptr_t base = place_.address();
        Layout layout{};
        layout.header_address = base + offsetof(Layout, header);
        for (size_t part = 0; part < 2; part++) {
            layout.records[part].header = with_handler | four_words | (is_wide ? 8 : 16);
            const auto& codes = part ? funclet_codes : body_codes;
            std::copy(codes.begin(), codes.end(), layout.records[part].codes);
        }
        layout.clause_count = 1;
        layout.clause = {1, 8, 16, handler, end, filter};
        layout.header[1] = base + offsetof(Layout, clauses_size);
        layout.header[2] = layout.header[3] = base;
        layout.function_count = 3;
        for (uint32_t index = 0; index < 3; index++) {
            layout.functions[index] = {
                start + index * 32,
                static_cast<uint32_t>(offsetof(Layout, records) + (index ? sizeof(Record) : 0))};
        }
        // Two instructions that look like the address of a header, and like that header's unwind record.
        const uintptr_t lookalikes[] = {base + offsetof(Layout, other_data),
                                        with_handler | four_words | 1000};
        memcpy(layout.code, lookalikes, sizeof lookalikes);
        layout.other_data[2] = layout.other_data[3] = base;
        layout.other_data[4] = 1;
        auto* bytes = reinterpret_cast<const uint8_t*>(&layout);
        place_.replace({bytes, bytes + sizeof layout});
    }

    uintptr_t address(uint32_t offset) const { return place_.address() + offsetof(Layout, code) + offset; }

    Rule rule_at(uint32_t offset) const {
        ManagedCode code;
        return find_compiled_code(address(offset), code) ? managed_rule(code, address(offset)) : Rule{};
    }

    void fuzz() {
        place_.fuzz([&](auto& random) { return rule_at(random() % end).kind != RuleKind::unknown; });
    }

private:
    struct Record {
        uint32_t header;
        uint8_t codes[16];
    };

    struct Layout {
        uintptr_t header_address;
        uint8_t code[end];
        Record records[2];
        uintptr_t clause_count;
        uintptr_t clauses_size;
        Clause<uintptr_t> clause;
        uintptr_t header[4];
        uint32_t function_count;
        RuntimeFunction functions[3];
        uintptr_t other_data[8];
    };

    static constexpr Layout empty_{};
    Fenced place_{&empty_, sizeof empty_};
};

inline bool is(const Rule& rule, RuleKind kind, int caller_sp, int return_address, int saved_fp,
               int saved_thumb_fp = 0) {
    return rule.kind == kind && rule.caller_sp == caller_sp && rule.return_address == return_address &&
           rule.saved_fp == saved_fp && rule.restores_fp == (saved_fp != 0) &&
           rule.saved_thumb_fp == saved_thumb_fp;
}

}  // namespace mxt::testing
