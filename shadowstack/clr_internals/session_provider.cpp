#include "shadowstack/clr_internals/session_provider.h"

#include "shadowstack/base/peek.h"

namespace mxt {
namespace {

constexpr char case_bit = 0x20;

// The start of EventPipeSessionProvider.
struct SessionProvider {
    uintptr_t name;
    uint64_t keywords;
    uint32_t level;
};

// The provider hangs in a list whose form has changed between versions, so pointers are simply followed.
char* find_name(uintptr_t address, size_t words, int levels, const SessionProvider& wanted,
                const Text& name) {
    uintptr_t fields[32];
    if (address < smallest_page || address % sizeof(void*) || !peek_bytes(address, fields, sizeof fields)) {
        return nullptr;
    }
    SessionProvider provider;
    memcpy(&provider, fields, sizeof provider);
    char found[64];
    if (provider.keywords == wanted.keywords && provider.level == wanted.level &&
        name.size() < sizeof found && peek_bytes(provider.name, found, name.size() + 1) &&
        memcmp(found, name.c_str(), name.size() + 1) == 0) {
        return reinterpret_cast<char*>(provider.name);
    }
    for (size_t index = 0; levels && index < words; index++) {
        if (char* text = find_name(fields[index], 3, levels - 1, wanted, name)) return text;
    }
    return nullptr;
}

}  // namespace

void SessionProviderName::misspell(uint64_t session, const Text& name, uint64_t keywords, uint32_t level) {
    char* found = find_name(static_cast<uintptr_t>(session), 32, 5, {0, keywords, level}, name);
    if (found) *found ^= case_bit;
    misspelt_.store(found);
}

void SessionProviderName::restore() {
    if (char* name = misspelt_.exchange(nullptr)) *name ^= case_bit;
}

}  // namespace mxt
