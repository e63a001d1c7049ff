#include "profiler_native/model/facts.h"

#include "profiler_native/model/switches.h"

namespace mxt {

InternTable<FactId, Fact, 4, Use::essential> facts;

namespace {

void add(bool is_notice, const char* key, const char* value) {
    Fact fact{is_notice, intern_string(key), intern_string(value), switches.first_epoch.load(relaxed)};
    facts.intern(
        mix(static_cast<uint32_t>(fact.key), static_cast<uint32_t>(fact.value)),
        [&](const Fact& known) {
            return known.is_notice && known.key == fact.key && known.value == fact.value &&
                   known.first_epoch == fact.first_epoch;
        },
        [&](Fact& fresh) { fresh = fact; });
}

}  // namespace

void add_property(const char* key, const char* value) { add(false, key, value); }
void add_property(const char* key, uint64_t value) { add_property(key, Text().add_number(value).c_str()); }
void add_notice(const char* code, const char* text) { add(true, code, text); }

}  // namespace mxt
