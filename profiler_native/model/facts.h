// What the trace says about the run as a whole.
#pragma once

#include "shadowstack/base/strings.h"

namespace mxt {

enum class FactId : uint32_t {};

struct Fact {
    bool is_notice;
    StringId key;
    StringId value;
    uint32_t first_epoch;  // Of the recording that it belongs to; 0 if it holds for all of this process.
};

extern InternTable<FactId, Fact, 4, Use::essential> facts;

void add_property(const char* key, const char* value);
void add_property(const char* key, uint64_t value);

// Something that every report must tell the user. A repeated notice is kept once.
void add_notice(const char* code, const char* text);

}  // namespace mxt
