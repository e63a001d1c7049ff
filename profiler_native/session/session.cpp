#include "profiler_native/session/session.h"

#include <dlfcn.h>
#include <pthread.h>
#include <stdlib.h>

#include "profiler_native/capture/interposer/next_allocator.h"
#include "profiler_native/capture/native_blocks.h"
#include "profiler_native/model/facts.h"
#include "profiler_native/model/measures.h"
#include "profiler_native/model/options.h"
#include "profiler_native/model/switches.h"
#include "profiler_native/session/complain.h"
#include "profiler_native/session/control.h"
#include "profiler_native/session/endings.h"
#include "profiler_native/session/obstacles.h"
#include "profiler_native/session/selection.h"
#include "profiler_native/session/signals.h"
#include "profiler_native/session/writer.h"

MXT_EXPORT const char* mixedtrace_version() { return MXT_VERSION; }

namespace mxt {
namespace {

enum class Stage { new_process, idle, counting, writing, ended };

std::atomic<Stage> stage{Stage::new_process};
pid_t owner;
Role role;
bool is_dotnet;
bool on_fallback;
StringId output_path;

// The program may change directory later.
StringId absolute_output_path() {
    Text path;
    char directory[Text::capacity];
    if ((!options.output || options.output[0] != '/') && getcwd(directory, sizeof directory)) {
        path.add(directory).add("/");
    }
    if (options.output) return path.add(options.output).intern();
    return path.add("mixedtrace.").add_number(static_cast<uint64_t>(getpid())).add(".mxt").intern();
}

void read_options() {
    remember_standard_error();
    Text problem;
    if (parse_options(environ, options, problem)) {
        output_path = absolute_output_path();
        role = role_of_this_process();
        stage.store(options.dotnet_only && role == Role::sdk_helper ? Stage::ended : Stage::idle);
        // The path that was kept for this process goes to the application that it starts.
        if (stage.load() == Stage::ended && is_bundles_command()) unlink(text_of(output_path));
    } else {
        complain(problem.c_str(), "; not recording");
        stage.store(Stage::ended);
    }
}

void start_counting() {
    owner = getpid();
    start_clock.store(clock_microseconds(), relaxed);
    start_call_tree();
    sampled_addresses.in_use = options.sample;
    switch_on();
    set_memory_cap(options.max_memory);
    stage.store(Stage::counting);
}

void abandon() {
    switch_off();
    stage.store(Stage::ended);
}

void refuse_path(const char* path, int error) {
    complain(Text()
                 .add("cannot write ")
                 .add(path, strnlen(path, Text::capacity / 2))
                 .add(": ")
                 .add(strerror(error))
                 .c_str(),
             "; not recording");
}

// The runtime makes this call as it starts. It is free while the process has one thread, but once the
// recorder's threads exist the kernel makes it wait several milliseconds.
void register_for_memory_barriers() {
    constexpr long register_private_expedited = 16;
    syscall(SYS_membarrier, register_private_expedited, 0L, 0L);
}

void start_writing() {
    Untracked untracked;
    KeepErrno keep;
    if (role == Role::application) register_for_memory_barriers();
    bool takes_output = is_dotnet || role == Role::application;
    const char* fallback = takes_output ? nullptr : fallback_path();
    if (takes_output) vacate_output(text_of(output_path));
    on_fallback = fallback;
    add_process_properties();
    const char* path = fallback ? fallback : text_of(output_path);
    if (int error =
            start_writer(path, on_fallback || is_bundles_command() ? Existing::replace : Existing::keep)) {
        refuse_path(path, error);
        return abandon();
    }
    // A forked child has no writer, and its locks may be held by threads that it does not have.
    pthread_atfork(nullptr, nullptr, abandon);
    watch_for_endings();
    stage.store(Stage::writing);
    if (start_control() != 0)
        add_notice("no-control", "`mixedtrace ctl` could not work: no thread would start.");
}

// Only a preloaded library is in the global scope. The runtime and Python load it locally.
bool is_preloaded() {
    Untracked untracked;
    void* program = dlopen(nullptr, RTLD_LAZY);
    bool found = program && dlsym(program, "mixedtrace_version");
    dlerror();
    return found;
}

// Said at the start, because a service is usually killed before it ends.
void name_profiler_obstacle() {
    Untracked untracked;
    Text obstacle;
    if (role != Role::application || !find_profiler_obstacle(obstacle)) return;
    add_notice("no-profiler", obstacle.c_str());
    // The launcher has checked its own child's variables. Preloading alone is a fair way to trace malloc.
    if (options.dotnet_only && !is_launchers_child()) complain(obstacle.c_str());
}

void name_missing_interposer() {
    if (is_malloc_interposed()) return;
    add_notice("no-interposer",
               "Native allocations were not recorded: libmixedtrace.so is not in LD_PRELOAD, or another "
               "malloc comes before it.");
}

__attribute__((constructor)) void on_load() {
    KeepErrno keep;
    if (!is_preloaded()) return;
    resolve_next_symbols();
    start_counting_if_selected();
    if (stage.load() != Stage::counting) return;
    name_profiler_obstacle();
    start_writing();
    name_missing_interposer();  // Starting a thread has allocated.
}

// The destructors of other libraries come after this one, and what they free is no leak. glibc runs a handler
// that is registered now after all of them. A runtime's library, though, is of no use after its destructors.
__attribute__((destructor)) void on_unload() {
#ifdef __GLIBC__
    Untracked untracked;
    if (!is_dotnet && on_exit([](int, void*) { end_session(); }, nullptr) == 0) return;
#endif
    end_session();
}

void finish(const char* moment) {
    Stage expected = Stage::writing;
    if (getpid() != owner || !stage.compare_exchange_strong(expected, Stage::ended)) return;
    KeepErrno keep;
    switch_off();
    if (!options.attached) stop_control();
    note_surviving_children();
    if (int error = stop_writer(moment)) complain("the trace is incomplete: ", strerror(error));
}

}  // namespace

void start_counting_if_selected() {
    static std::atomic<bool> started{false};
    // The loader allocates before libc has the environment.
    if (!environ || options.attached || started.exchange(true)) return;
    Untracked untracked;
    KeepErrno keep;
    read_options();
    bool selected =
        !options.dotnet_only || role == Role::application || fallback_path() || is_bundles_command();
    if (stage.load() == Stage::idle && selected) start_counting();
}

bool start_dotnet_session() {
    if (stage.load() == Stage::new_process) read_options();
    if (stage.load() == Stage::ended) return false;
    is_dotnet = true;
    if (stage.load() == Stage::idle) start_counting();
    if (stage.load() == Stage::counting) start_writing();
    if (on_fallback) {
        vacate_output(text_of(output_path));
        if (int error = move_trace(text_of(output_path))) refuse_path(text_of(output_path), error);
    }
    name_missing_interposer();
    if (is_malloc_interposed()) watch_stop_requests();
    return stage.load() == Stage::writing;
}

bool accept_attachment() {
    Stage expected = Stage::new_process;
    if (!stage.compare_exchange_strong(expected, Stage::ended)) return false;
    options.attached = is_dotnet = true;
    pthread_atfork(nullptr, nullptr, abandon);
    return start_control() == 0;
}

int start_attached_session() {
    start_counting();
    add_process_properties();
    int error = start_writer(text_of(absolute_output_path()), Existing::keep);
    error ? abandon() : stage.store(Stage::writing);
    return error;
}

void close_dotnet_session(bool (*collect)()) {
    if (stage.load() != Stage::writing) return;
    // The collection can start finalizers that an untraced exit would skip. Their frees must not hide a leak.
    switch_off();
    write_moment("closing");
    if (!collect())
        add_notice("no-final-collection",
                   "The runtime did not collect at exit, so live objects are unconfirmed.");
    finish("exit");
}

bool is_writing() { return stage.load() == Stage::writing && getpid() == owner; }

void prepare_for_exec() {
    if (is_writing()) write_moment(is_dotnet ? "tick" : "exec");
}

// A runtime that goes without its last collection has been stopped by a signal or from native code.
void end_session() { finish(is_dotnet ? "tick" : "exit"); }

}  // namespace mxt
