#include "profiler_native/coreclr/heap_graph/heap_graph.h"

#include "profiler_native/coreclr/heap_graph/fields.h"
#include "profiler_native/coreclr/heap_graph/graph_pause.h"
#include "profiler_native/model/own_thread.h"
#include "profiler_native/model/thread_flags.h"

namespace mxt {
namespace {

// The thread that asks forces the GC, and waits. Another one, which `serves` the graph, does the rest.
class HeapGraph {
public:
    HeapGraph(GraphReceiver& receiver, GraphRequest request)
        : receiver_(receiver), pause(mailbox_, request) {}

    GraphOutcome take(ForcedGc& gc);

private:
    enum Step : uint32_t { prepared = 1, served };

    void collect(ForcedGc& gc);
    void serve();
    bool prepare();
    void pass_messages_on();
    void handle(Mailbox::Message& message);
    void number_types(WalkedType* begin, WalkedType* end);
    bool add_last_rows();
    const char* why_incomplete() const;

    GraphReceiver& receiver_;
    Mailbox mailbox_;
    GraphTables tables_{receiver_};
    Blocks received_;
    OwnedVector<TypeId> types_with_fields_;
    bool has_totals_ = false;
    bool is_refused_ = false;
    WalkTotals totals_{};
    GraphOutcome outcome_;
    FutexCounter steps_;
    std::atomic<bool> is_gc_over_{false};
    const OwnThread server_ = OwnThread::running<&HeapGraph::serve>("mixedtrace heap", this);

public:
    GraphPause pause;
};

// How the runtime's callbacks reach the graph that is being taken.
class CurrentGraph {
public:
    void set(HeapGraph* graph) {
        Locked locked(lock_);
        if (HeapGraph* ending = graph_.exchange(graph)) ending->pause.stop_listening();
    }

    template <class Action>
    void with_pause(Action action) {
        if (!graph_.load(acquire)) return;
        Untracked untracked;
        KeepErrno keep;
        Locked locked(lock_);
        if (HeapGraph* graph = graph_.load(acquire)) action(graph->pause);
    }

    SpinLock turn;
    std::atomic<bool> is_reading_types{false};
    std::atomic<bool> is_unasked{false};  // It can be read without the lock, which a GC holds for long.

private:
    SpinLock lock_;
    std::atomic<HeapGraph*> graph_{nullptr};
} current;

void HeapGraph::number_types(WalkedType* begin, WalkedType* end) {
    for (WalkedType* walked = begin; walked != end; walked++) {
        walked->id = type_of(walked->type);
        if (walked->has_reference_fields && walked->id != TypeId{}) types_with_fields_.push(walked->id);
        for (int generation = 0; generation <= Census::frozen; generation++) {
            Amount amount = walked->by_generation[generation];
            if (!amount.is_zero()) tables_.census.add(walked->id, generation, amount.count, amount.bytes);
        }
        receiver_.count(*walked);
    }
}

// A block is given back before the sink gets it, so that the walk goes on meanwhile.
void HeapGraph::handle(Mailbox::Message& message) {
    received_.clear();
    if (message.kind == Mailbox::Kind::types) {
        auto* types = reinterpret_cast<WalkedType*>(message.bytes);
        number_types(types, types + message.length / sizeof(WalkedType));
    } else if (message.kind == Mailbox::Kind::totals) {
        memcpy(&totals_, message.bytes, sizeof totals_);
        has_totals_ = true;
    } else {
        received_.add(static_cast<uint16_t>(message.table), message.bytes, message.length);
    }
    mailbox_.give_back();
    if (is_refused_ || received_.empty()) return;
    is_refused_ = !received_.is_whole() || !receiver_.take(received_);
    if (is_refused_) mailbox_.close();
}

void HeapGraph::pass_messages_on() {
    for (;;) {
        // The last message is in the mailbox before its sender has ended.
        bool expects_more = !is_gc_over_.load() || (!has_totals_ && !is_refused_ && pause.copy.is_running());
        if (Mailbox::Message* message = mailbox_.receive(expects_more)) {
            handle(*message);
        } else if (!expects_more) {
            return;
        }
    }
}

bool HeapGraph::add_last_rows() {
    hold_names([&] { add_fields(tables_.fields, types_with_fields_); });
    pause.threads.add_rows(tables_.threads);
    tables_.graphs.add(pause.started_at, totals_.objects, totals_.references, pause.waiting_for_finalizer,
                       pause.finished_at - pause.started_at, pause.is_in_place);
    return tables_.send_all();
}

bool HeapGraph::prepare() {
    outcome_.problem = mailbox_.exists() ? pause.prepare() : "the process is out of memory";
    if (outcome_.problem || !receiver_.open(tables_.declarations())) return false;
    hold_names([this] {
        if (pause.statics.find()) return;
        receiver_.add_notice(
            "unnamed-statics",
            "This version of .NET hides some of its classes, so static fields may lack their names.");
    });
    current.set(this);
    pause.threads.list();
    return true;
}

const char* HeapGraph::why_incomplete() const {
    if (outcome_.gc != ForcedGc::Outcome::done) return ForcedGc::reason_for(outcome_.gc);
    if (!pause.has_walked) return "the runtime did not report the roots of its GC";
    return pause.is_in_place ? "the heap is not laid out as in the known versions of .NET"
                             : "the copy of the process that walked the heap was killed, or failed";
}

void HeapGraph::serve() {
    outcome_.has_asked_for_gc = prepare();
    steps_.advance();
    if (outcome_.has_asked_for_gc) {
        pass_messages_on();
        current.is_reading_types.store(false);
        pause.copy.end();
        if (!is_refused_ && !has_totals_) outcome_.problem = why_incomplete();
    }
    mailbox_.free();  // A snapshot is about to measure RSS, and would take these pages for the program's.
    outcome_.is_kept =
        receiver_.close(has_totals_ && !is_refused_ && pause.has_sent_all() && add_last_rows());
    steps_.advance();
}

void HeapGraph::collect(ForcedGc& gc) {
    current.with_pause([](GraphPause& ready) { ready.listen(); });
    // The runtime skips a forced GC if another thread's gen2 GC has just ended, and that one is no use.
    bool is_waiting = true;
    for (int attempts = 5; attempts-- && is_waiting;) {
        if ((outcome_.gc = gc.run(graph_callbacks::on_gc_under_way)) != ForcedGc::Outcome::done) break;
        current.with_pause([&](GraphPause& asked) { is_waiting = asked.is_waiting(); });
    }
    current.set(nullptr);
    mailbox_.let_copy_in();
    is_gc_over_.store(true);
}

GraphOutcome HeapGraph::take(ForcedGc& gc) {
    auto wait_until = [this](Step step) {
        while (!steps_.wait_for(step, 60 * one_second)) {
        }
    };
    if (server_.start() != 0) {
        outcome_.problem = "the process cannot start another thread";
        return outcome_;
    }
    wait_until(prepared);
    if (outcome_.has_asked_for_gc) collect(gc);
    wait_until(served);
    return outcome_;
}

}  // namespace

GraphOutcome take_heap_graph(GraphReceiver& receiver, ForcedGc& gc, GraphRequest request) {
    Locked locked(current.turn);
    return HeapGraph(receiver, request).take(gc);
}

namespace graph_callbacks {

// The program's own GC.Collect() serves as well as the forced one. From .NET 9 on, a background GC that it
// asks for starts in just the same way.
void on_gc_started(int32_t generations, const int32_t* is_collected, int32_t reason) {
    constexpr int32_t gen2 = 2, induced = 1;
    current.with_pause([&](GraphPause& pause) {
        pause.pass_over_gc();
        if (reason == induced && generations > gen2 && is_collected[gen2]) pause.start();
        current.is_unasked.store(pause.is_unasked());
    });
}

void on_gc_under_way() {
    if (!current.is_unasked.load()) return;
    current.with_pause([](GraphPause& pause) {
        pause.ask_late();
        current.is_unasked.store(false);
    });
}

void on_resuming() {
    current.with_pause([](GraphPause& pause) { pause.pass_over_gc(); });
}

void on_roots(uint32_t count, const RuntimeId* objects, const uint32_t* kinds, const uint32_t* flags,
              const RuntimeId* functions) {
    current.with_pause([&](GraphPause& pause) { pause.add_roots(count, objects, kinds, flags, functions); });
}

void on_dependent_handles(uint32_t count, const RuntimeId* keys, const RuntimeId* values) {
    current.with_pause([&](GraphPause& pause) { pause.add_dependents(count, keys, values); });
}

void on_gc_finished() {
    current.with_pause([](GraphPause& pause) {
        if (pause.has_asked_too_late()) pause.pass_over_gc();
        if (!pause.is_in_gc()) return;
        current.is_reading_types.store(true);
        pause.finish();
    });
}

void on_gc_judged() {
    current.with_pause([](GraphPause& pause) { pause.add_origins(); });
}

void on_thread(ManagedThread change) {
    current.with_pause([&](GraphPause& pause) { pause.threads.note(change); });
}

void on_module_unloading() {
    for (unsigned attempt = 0; current.is_reading_types.load(); attempt++) back_off(attempt);
}

}  // namespace graph_callbacks
}  // namespace mxt
