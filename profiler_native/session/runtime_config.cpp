#include "profiler_native/session/runtime_config.h"

#include <algorithm>

#include "shadowstack/base/strings.h"

namespace mxt {
namespace {

constexpr char wanted_prefix[] = "System.GC.";
constexpr char separators[] = " \t\r\n,:{}[]/\"";

// The host allows comments in this file.
const char* after_blanks(const char* at) {
    for (;;) {
        at += strspn(at, " \t\r\n");
        if (at[0] != '/' || (at[1] != '/' && at[1] != '*')) return at;
        const char* ending = at[1] == '/' ? "\n" : "*/";
        const char* found = strstr(at + 2, ending);
        at = found ? found + strlen(ending) : at + strlen(at);
    }
}

struct Token {
    const char* text;
    size_t length;
};

// A string without its quotes, a number or a word, or one other character.
Token next_token(const char*& at) {
    const char* start = at = after_blanks(at);
    if (*at != '"') {
        at += std::max<size_t>(strcspn(at, separators), *at != 0);
        return {start, static_cast<size_t>(at - start)};
    }
    for (start = ++at; *at && *at != '"'; at++) at += at[0] == '\\' && at[1];
    Token token{start, static_cast<size_t>(at - start)};
    at += *at != 0;
    return token;
}

}  // namespace

void add_gc_settings(const char* json, Table& properties) {
    while (*json) {
        Token key = next_token(json);
        if (strncmp(key.text, wanted_prefix, strlen(wanted_prefix)) != 0 || *after_blanks(json) != ':')
            continue;
        next_token(json);
        Token value = next_token(json);
        properties.add(Text().add("config.").add(key.text, key.length).intern(),
                       intern_string(value.text, value.length));
    }
}

}  // namespace mxt
