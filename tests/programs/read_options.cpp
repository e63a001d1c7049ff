// Parses each argument, a list of settings with `|` between them, as the library does. Prints a line for
// each: the refusal, or the value of every option.
#include <cstdio>
#include <vector>

#include "profiler_native/model/options.h"

int main(int, char** arguments) {
    while (*++arguments) {
        std::vector<const char*> settings{strtok(*arguments, "|")};
        while (settings.back()) settings.push_back(strtok(nullptr, "|"));
        mxt::Options parsed;
        mxt::Text problem;
        if (!parse_options(settings.data(), parsed, problem)) {
            puts(problem.c_str());
            continue;
        }
#define NUMBER(name, ...) printf(#name "=%llu ", static_cast<unsigned long long>(parsed.name));
#define SWITCH NUMBER
#define SIZE NUMBER
#define SIGNAL NUMBER
#define CHOICE(name, offer, field, initial, no, yes, help) printf(#name "=%s ", parsed.field ? yes : no);
#include "profiler_native/model/options.def"
        puts("");
    }
}
