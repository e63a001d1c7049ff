// What the trace says about the run as a whole.
#pragma once

#include "shadowstack/base/strings.h"

namespace mxt {

enum class FactId : uint32_t {};

struct Fact {
    bool is_notice;
    StringId key;
    StringId value;
};

extern InternTable<FactId, Fact, 4, Use::essential> facts;

void add_property(const char* key, const char* value);
void add_property(const char* key, uint64_t value);

// Something that every report must tell the user. A repeated notice is kept once.
void add_notice(const char* code, const char* text);

void add_process_properties();

}  // namespace mxt
