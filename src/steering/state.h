/* What the files of this folder share. All of it belongs to the main thread. */
#pragma once

#include "probes/names.h"
#include "steering/mailbox.h"
#include "steering/steerer.h"
#include "x86/detour.h"

#define HELD_BY_ANOTHER "a debugger or another tracer holds the target, or ptrace is forbidden"
#define HAS_GONE "the process has exited or started another program"
#define NOT_WRITABLE "the program itself could not write there"
#define COULD_NOT_WAIT "the thread could not wait for contrace any longer"
#define HAS_ENDED "tracing ended"

/* A process, for as long as it runs one program. */
struct steered {
    pid_t pid;
    int pidfd;
    uint32_t slot, serial;
};

/* The responses to one violation or flag. */
struct reaction {
    const void *cause; /* whose cores are counted together */
    struct steered process;
    pid_t thread;              /* or 0 */
    struct halt_message *halt; /* NULL for a flag */
    bool has_thread;           /* it has run nothing since its probe */

    struct responded result;
    struct reaction *next; /* to another check of the same call */
};

struct invocation {
    struct action_report report;
    struct steered process;
    struct invocation_values values;
    int64_t deadline_ns; /* 0 for none */
    int performers;      /* how many threads are carrying it out */
    guint next_thread;   /* to ask, for a threaded one */
    int64_t retry_ns;
    bool has_outcome, is_marked;
};

/* An invocation's share of a performance. */
struct part {
    struct invocation *invocation; /* NULL once it is over */
    guint end;                     /* its last step, plus 1 */
};

/* The bodies of some invocations, as steps for one thread. */
struct performance {
    pid_t pid, thread;
    GArray *parts, *steps;
    GPtrArray *statements; /* the text of each step's */
    struct detour detour;
    guint steps_done;
    int64_t deadline_ns; /* for a new thread to start */
};

/* A thread that we have asked to stop, or that is on a detour. */
struct held_thread {
    pid_t pid, id;
    int status;    /* of the stop in which we keep it, or 0 */
    bool is_elder; /* it is no thread that we have just had started */
    /* For its next stop. */
    struct reaction *reaction;
    struct halt_message *halt;
    struct performance *prepared;
    struct invocation *threaded;

    struct performance *running;
};

struct steerer {
    struct steerer_settings settings;
    struct follower *follower;
    struct tracer_bpf__bss *kernel;
    struct mailbox inbox, outbox;
    GAsyncQueue *answers;
    struct steering_totals totals;

    GHashTable *waiting; /* invocations, by invocation_key */
    uint64_t last_number;
    GHashTable *threads, *toolkits, *core_counts;
    GHashTable *freezes;      /* by pid */
    GHashTable *stopped;      /* the pids that `stop` was applied to */
    GPtrArray *newborn;       /* performances that await their own thread */
    GPtrArray *changed_waits; /* pids whose wait for a write may have begun or ended */
    GThreadPool *core_writer;
    uint32_t write_actions; /* a mask */
    int64_t end_ns;         /* when to give up on what is under way; 0 until the writer finishes */
};

/* What a program's C library offers for steering. Addresses are the module's, or 0. */
struct toolkit {
    const struct module *module;
    const struct gadgets *gadgets;
    uint64_t find_errno, for_threads[THREAD_FUNCTIONS];
};

/* steerer.c */
void tell_of_violation(struct steerer *steerer, const struct reaction *reaction);
void tell_of_action(struct steerer *steerer, const struct action_report *report);
/* From any thread: has the main one call `work`. */
void request_work(struct steerer *steerer, void (*work)(struct steerer *, void *), void *subject);

/* steered.c. A serial of 0 is any. The first returns NULL, or else why it may not be touched. */
const char *open_steered(const struct steerer *steerer, struct steered *process, pid_t pid,
                         uint32_t serial);
void close_steered(struct steered *process);
bool is_current(const struct steerer *steerer, const struct steered *process);
/* Not while a halt is being answered, since the roster may be changing then. NULL if it is gone. */
struct tracee *tracee_of(const struct steerer *steerer, pid_t pid);
const struct toolkit *toolkit_of(struct steerer *steerer, const struct process *process);
/* 0 if it cannot be found. */
uint64_t errno_address(struct steerer *steerer, const struct process *process,
                       const thread_registers *registers);
/* Each is false if the thread no longer waits in its probe. */
bool take_halt(const struct steerer *steerer, const struct halt_message *halt);
bool answer_halt(const struct steerer *steerer, const struct halt_message *halt,
                 enum halt_state answer);
bool has_died_waiting(const struct steerer *steerer, const struct halt_message *halt);

/* threads.c */
struct held_thread *held_thread(struct steerer *steerer, pid_t pid, pid_t id);
/* NULL if it cannot be made to stop. */
struct held_thread *stop_thread(struct steerer *steerer, pid_t pid, pid_t id);
enum wish consult(void *context, pid_t id, int status);
/* Gives up on whatever it was to do. */
void abandon_thread(struct steerer *steerer, struct held_thread *thread, const char *problem);

/* reactions.c */
void react_to_halt(struct steerer *steerer, const struct halt_message *halt);
void react_to_flag(struct steerer *steerer, const struct demand *demand);
/* When its thread has stopped, and then when its core is written. */
void react_at_stop(struct steerer *steerer, struct reaction *reaction);
void finish_reaction(struct steerer *steerer, struct reaction *reaction);
void note_problem(struct reaction *reaction, const char *problem);
bool can_skip(const struct steerer *steerer, const struct reaction *reaction);

/* cores.c */
/* Otherwise it notes why not. */
bool has_room_for_core(const struct steerer *steerer, struct reaction *reaction);
void begin_core(struct steerer *steerer, struct reaction *reaction);
void review_freezes(struct steerer *steerer);
void write_core_file(void *freeze, void *context);

/* invocations.c */
void give_orders(struct steerer *steerer, const GArray *orders, const struct demand *origin,
                 const char *cause);
/* NULL unless that one still waits. A number of 0 is any. */
struct invocation *waiting_invocation(const struct steerer *steerer, uint32_t slot,
                                      const struct steering_action *action, uint64_t number);
/* For one performance. Unless it is held, it waits no more. */
struct invocation *claim_invocation(struct steerer *steerer, struct invocation *invocation);
void settle_claim(struct steerer *steerer, struct invocation *invocation, pid_t thread,
                  enum outcome outcome, const char *statement, const char *problem);
/* Between these two, a thread has been asked to stop for it. */
struct invocation *mark_invocation(struct invocation *invocation);
void unmark_invocation(struct invocation *invocation);
void end_invocation(struct steerer *steerer, struct invocation *invocation, enum outcome outcome,
                    const char *problem);
/* Returns when that is next due, or 0. */
int64_t review_invocations(struct steerer *steerer);

/* body.c */
/* Claims the invocations that a probe has packed. NULL if there is nothing to do. */
struct performance *prepare_performance(struct steerer *steerer, uint32_t slot, pid_t pid,
                                        pid_t thread, const __u64 *words, size_t word_count);
struct performance *performance_new(pid_t pid, pid_t thread);
/* Tells of the parts whose steps are all done. */
void note_progress(struct steerer *steerer, struct performance *performance, guint steps_done);
/* The remaining parts fail, and it is freed. */
void end_performance(struct steerer *steerer, struct performance *performance, const char *problem);

/* perform.c */
void steer_at_halt(struct steerer *steerer, const struct halt_message *halt);
void steer_at_stop(struct steerer *steerer, struct held_thread *thread);
/* Whether a threaded action is more than a store that we can make from outside. */
bool needs_thread(const struct steerer *steerer, pid_t pid, const struct value *packed);
/* If we can do all of it from outside, does that and ends it. */
bool perform_directly(struct steerer *steerer, struct performance *performance);
void send_on_detour(struct steerer *steerer, struct held_thread *thread,
                    struct performance *performance, const thread_registers *after);
void follow_detour(struct steerer *steerer, struct held_thread *thread);

/* threaded.c */
void try_threaded(struct steerer *steerer, struct invocation *invocation);
void steer_from_anywhere(struct steerer *steerer, struct held_thread *thread, int status);
void greet_newborn(struct steerer *steerer, pid_t id);
void review_newborn(struct steerer *steerer);

/* interpret.c: the words that a probe would pack for a threaded action. The caller frees them. */
GArray *interpret_action(const struct tracee *tracee, const struct invocation *invocation);
