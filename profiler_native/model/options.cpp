#include "profiler_native/model/options.h"

#include <signal.h>
#include <strings.h>

namespace mxt {

namespace {

class Parser {
public:
    Parser(const char* const* settings, Text& problem) : settings_(settings), problem_(problem) {}

    // Null if the variable is absent or empty.
    const char* value_of(const char* name) const {
        size_t length = strlen(name);
        for (const char* const* setting = settings_; *setting; setting++) {
            if (strncmp(*setting, name, length) == 0 && (*setting)[length] == '=') {
                return (*setting)[length + 1] ? *setting + length + 1 : nullptr;
            }
        }
        return nullptr;
    }

    void choice(const char* name, bool& result, const char* no = "0", const char* yes = "1") {
        const char* value = value_of(name);
        if (!value) return;
        result = strcasecmp(value, yes) == 0;
        if (!result && strcasecmp(value, no) != 0) refuse(name, Text().add(no).add(" or ").add(yes));
    }

    void number(const char* name, uint64_t& result, uint64_t lowest, uint64_t highest) {
        const char* value = value_of(name);
        if (!value) return;
        bool valid = *value >= '0' && *value <= '9';
        for (result = 0; valid && *value >= '0' && *value <= '9'; value++) {
            valid = result <= (highest - static_cast<uint64_t>(*value - '0')) / 10;
            result = result * 10 + static_cast<uint64_t>(*value - '0');
        }
        constexpr char suffixes[] = "kmg";
        if (const char* suffix = *value ? strchr(suffixes, *value | 0x20) : nullptr) {
            auto shift = 10 * (suffix - suffixes + 1);
            valid &= result <= highest >> shift;
            result <<= shift;
            value++;
        }
        if (valid && !*value && result >= lowest && result <= highest) return;
        refuse(name, Text().add("a whole number from ").add_number(lowest).add(" to ").add_number(highest));
    }

private:
    void refuse(const char* name, const Text& expected) {
        if (problem_.size() == 0) problem_.add(name).add(" must be ").add(expected.c_str());
    }

    const char* const* settings_;
    Text& problem_;
};

}  // namespace

bool parse_options(const char* const* settings, Options& parsed, Text& problem) {
    constexpr uint64_t largest = INT64_MAX;
    Parser parser(settings, problem);
    parsed.output = parser.value_of("MIXEDTRACE_OUTPUT");
    parser.choice("MIXEDTRACE_NATIVE", parsed.native);
    parser.choice("MIXEDTRACE_SAMPLE", parsed.sample);
    parser.choice("MIXEDTRACE_STACKS", parsed.hooks, "unwind", "hooks");
    parser.choice("MIXEDTRACE_NO_INLINE", parsed.no_inline);
    parser.choice("MIXEDTRACE_HEAP_GRAPH", parsed.heap_graph);
    parser.choice("MIXEDTRACE_PAUSED", parsed.paused);
    parser.choice("MIXEDTRACE_VERIFY_STACKS", parsed.verify_stacks);
    parser.choice("MIXEDTRACE_PROCESSES", parsed.dotnet_only, "all", "dotnet");
    parser.number("MIXEDTRACE_SAMPLE_INTERVAL", parsed.sample_interval, 1, 1 << 30);
    parser.number("MIXEDTRACE_SAMPLE_SEED", parsed.sample_seed, 0, largest);
    parser.number("MIXEDTRACE_MAX_MEMORY", parsed.max_memory, 4 << 20, largest);
    parser.number("MIXEDTRACE_MAX_FILE", parsed.max_file, 64 << 10, largest);
    parser.number("MIXEDTRACE_SNAPSHOT_RSS", parsed.snapshot_rss, 0, largest);
    parser.number("MIXEDTRACE_SNAPSHOT_SIGNAL", parsed.snapshot_signal, 0, NSIG - 1);
    if (parsed.sample) parsed.hooks = false;
    return problem.size() == 0;
}

}  // namespace mxt
