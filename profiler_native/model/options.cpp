// The forms that values take. mixedtrace/launch/option_table.py and mixedtrace/devices/values.sh accept the
// same, and tests/test_options.py compares the three.
#include "profiler_native/model/options.h"

#include <signal.h>
#include <sys/sysinfo.h>

#include <algorithm>

namespace mxt {

namespace {

constexpr char units[] = " KMGT";

uint64_t installed_memory() {
    struct sysinfo machine;
    return sysinfo(&machine) == 0 ? uint64_t{machine.totalram} * machine.mem_unit : UINT64_MAX;
}

// Not the C library's, whose answer depends on the program's locale.
char upper(char letter) {
    return letter >= 'a' && letter <= 'z' ? static_cast<char>(letter - 'a' + 'A') : letter;
}

class Scanner {
public:
    explicit Scanner(const char* text) : at_(text) {}

    bool at_end() const { return !*at_; }

    // In either case.
    bool take(const char* word) {
        size_t length = 0;
        while (word[length] && upper(at_[length]) == upper(word[length])) length++;
        if (!word[length]) at_ += length;
        return !word[length];
    }

    bool is(const char* word) const {
        Scanner rest = *this;
        return rest.take(word) && rest.at_end();
    }

    bool take_number(uint64_t most, uint64_t& number) {
        const char* start = at_;
        for (number = 0; is_at_digit(); at_++) {
            if (number > most / 10) return false;
            number = number * 10 + static_cast<uint64_t>(*at_ - '0');
        }
        return at_ != start && number <= most;
    }

    // Such as 4096, 64M, 1.5g, 2GiB or "3 kB". A fraction of a byte is dropped.
    bool take_size(uint64_t most, uint64_t& bytes) {
        if (!take_number(most, bytes)) return false;
        bool has_point = take(".");
        const char* first_decimal = at_;
        while (is_at_digit()) at_++;
        const char* decimal = at_;
        if (has_point && decimal == first_decimal) return false;
        take(" ");
        uint64_t unit = 1, fraction = 0;
        if (const char* letter = at_end() ? nullptr : strchr(units + 1, upper(*at_))) {
            unit <<= 10 * (letter - units);
            at_++;
            take("I");
        }
        take("B");
        while (decimal != first_decimal)
            fraction = (static_cast<uint64_t>(*--decimal - '0') * unit + fraction) / 10;
        if (bytes > most / unit) return false;
        bytes = bytes * unit + fraction;
        return bytes <= most;
    }

private:
    bool is_at_digit() const { return *at_ >= '0' && *at_ <= '9'; }

    const char* at_;
};

bool read_signal(Scanner text, uint64_t& number) {
    Scanner digits = text;
    bool is_number = digits.take_number(NSIG, number) && digits.at_end();
    text.take("SIG");
    auto is = [&](const char* name, int signal) {
        if (is_number ? number != static_cast<uint64_t>(signal) : !text.is(name)) return false;
        number = static_cast<uint64_t>(signal);
        return true;
    };
#define NAMED(name) \
    if (is(#name, SIG##name)) return true;
#define NUMBERED(first, last) \
    if (is_number && number >= first && number <= last) return true;
#include "profiler_native/model/signals.def"
    return is_number && number == 0;
}

void add_size(Text& text, uint64_t bytes) {
    size_t unit = 0;
    for (; bytes % 1024 == 0 && units[unit + 1]; unit++) bytes /= 1024;
    text.add_number(bytes).add(units + unit, unit ? 1 : 0);
}

// Each method leaves the result alone if the variable is absent or empty.
class Parser {
public:
    Parser(const char* const* settings, Text& problem) : settings_(settings), problem_(problem) {}

    const char* value_of(const char* name) {
        variable_ = Text();
        for (variable_.add("MIXEDTRACE_"); *name; name++) {
            char letter = upper(*name);
            variable_.add(&letter, 1);
        }
        size_t length = variable_.size();
        for (const char* const* setting = settings_; *setting; setting++) {
            if (strncmp(*setting, variable_.c_str(), length) == 0 && (*setting)[length] == '=') {
                return (*setting)[length + 1] ? *setting + length + 1 : nullptr;
            }
        }
        return nullptr;
    }

    void choice(const char* name, bool& result, const char* first, const char* second, bool first_means) {
        const char* value = value_of(name);
        if (!value) return;
        result = Scanner(value).is(first) == first_means;
        if (!Scanner(value).is(first) && !Scanner(value).is(second))
            refuse(value, Text().add(first).add(" or ").add(second));
    }

    void size(const char* name, uint64_t& result, bool can_be_off, uint64_t least, uint64_t most) {
        const char* value = value_of(name);
        if (!value) return;
        Scanner text(value);
        if (text.take_size(most, result) && text.at_end() && (result >= least || (can_be_off && !result)))
            return;
        Text expected;
        add_size(expected.add("a size from "), least);
        add_size(expected.add(" to "), most);
        refuse(value, expected.add(", such as 64M"));
    }

    void number(const char* name, uint64_t& result, uint64_t most) {
        const char* value = value_of(name);
        if (!value) return;
        Scanner text(value);
        if (!text.take_number(most, result) || !text.at_end())
            refuse(value, Text().add("a whole number up to ").add_number(most));
    }

    void signal(const char* name, uint64_t& result) {
        const char* value = value_of(name);
        if (value && !read_signal(Scanner(value), result))
            refuse(value, Text().add("a signal that the runtime does not need, such as USR2"));
    }

private:
    void refuse(const char* value, const Text& expected) {
        if (problem_.size()) return;
        problem_.add(variable_.c_str())
            .add(" must be ")
            .add(expected.c_str())
            .add(", not '")
            .add(value)
            .add("'");
    }

    const char* const* settings_;
    Text& problem_;
    Text variable_;  // The one that was last looked up.
};

}  // namespace

bool parse_options(const char* const* settings, Options& parsed, Text& problem) {
    Parser parser(settings, problem);
    parsed.max_memory = std::min(default_memory_cap, installed_memory() / 4);
    parsed.output = parser.value_of("output");
#define SWITCH(name, ...) parser.choice(#name, parsed.name, "0", "1", false);
#define CHOICE(name, offer, field, initial, no, yes, help) \
    parser.choice(#name, parsed.field, initial ? yes : no, initial ? no : yes, initial);
#define SIZE(name, offer, initial, least, most, help) \
    parser.size(#name, parsed.name, initial == 0, least, most);
#define NUMBER(name, offer, most, help) parser.number(#name, parsed.name, most);
#define SIGNAL(name, ...) parser.signal(#name, parsed.name);
#include "profiler_native/model/options.def"
    parsed.hooks_all_methods = parsed.hooks && parser.value_of("stacks");
    if (parsed.sample && parsed.hooks_all_methods && !problem.size())
        problem.add("--sample always unwinds stacks, so it cannot be combined with --stacks hooks");
    if (parsed.sample) parsed.hooks = false;
    return problem.size() == 0;
}

}  // namespace mxt
