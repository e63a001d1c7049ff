#include "profiler_native/coreclr/event_source.h"

#include "shadowstack/base/peek.h"
#include "shadowstack/base/strings.h"

namespace mxt {
namespace {

constexpr char case_bit = 0x20;

// The start of EventPipeSessionProvider.
struct SessionProvider {
    uintptr_t name;
    uint64_t keywords;
    uint32_t level;
};

std::atomic<char*> session_name{nullptr};
std::atomic<bool> is_misspelt{false};

void misspell(bool wanted) {
    char* name = session_name.load();
    if (name && is_misspelt.exchange(wanted) != wanted) *name ^= case_bit;
}

// The provider hangs in a list whose form has changed between versions, so pointers are simply followed.
char* find_name(uintptr_t address, size_t words, int levels, const EventProvider& wanted, const Text& name) {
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

void hide_from_event_source(uint64_t session, const EventProvider& provider) {
    char* name = find_name(static_cast<uintptr_t>(session), 32, 5, provider, Text().add_utf16(provider.name));
    session_name.store(name);
    misspell(true);
}

void stop_hiding_from_event_source() { misspell(false); }

void hide_from_event_source_at_exit() {
    misspell(true);
    session_name.store(nullptr);  // It is about to be freed.
}

void note_start_up_progress() {
    // The core library, the program and System.Runtime can all come before the event sources.
    constexpr int modules_before_event_sources = 3;
    static std::atomic<int> modules{0};
    if (modules.fetch_add(1, relaxed) == modules_before_event_sources) stop_hiding_from_event_source();
}

}  // namespace mxt
