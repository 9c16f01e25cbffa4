#include "probes/kernel_links.h"

#include <errno.h>
#include <unistd.h>

#include "in_kernel.skel.h"
#include "probes/links.h"

#define KPROBE_TYPE_FILE "/sys/bus/event_source/devices/kprobe/type"

#define SAME_PLACE(name)                                                                           \
    (offsetof(struct in_kernel_bpf__bss, name) == offsetof(struct tracer_bpf__bss, name))
static_assert(sizeof(struct in_kernel_bpf__bss) == sizeof(struct tracer_bpf__bss) &&
                  SAME_PLACE(target) && SAME_PLACE(processes) && SAME_PLACE(sites) &&
                  SAME_PLACE(bindings) && SAME_PLACE(checks) && SAME_PLACE(code) &&
                  SAME_PLACE(literals) && SAME_PLACE(losses) && SAME_PLACE(halt_cells) &&
                  SAME_PLACE(omissions) && SAME_PLACE(statistics) && SAME_PLACE(last_piece) &&
                  SAME_PLACE(cell_quotas) && SAME_PLACE(piece_quotas) && SAME_PLACE(empty_cell) &&
                  SAME_PLACE(chunk_hints),
              "the two objects share their variables");

/* With the maps of the original, and no program chosen. */
static struct in_kernel_bpf *open_twin(struct kernel_links *links)
{
    struct in_kernel_bpf *twin = in_kernel_bpf__open();
    struct bpf_program *program;

    if (!twin)
        return NULL;
    g_ptr_array_add(links->objects, twin);
    twin->rodata->uses_events = links->original->rodata->uses_events;
    twin->rodata->uses_halts = links->original->rodata->uses_halts;
    twin->rodata->uses_actions = links->original->rodata->uses_actions;
    twin->rodata->sees_kernels_pids = links->original->rodata->sees_kernels_pids;
    bpf_object__for_each_program (program, twin->obj)
        bpf_program__set_autoload(program, false);
    for (struct bpf_map *map = NULL; (map = bpf_object__next_map(twin->obj, map));) {
        const struct bpf_map *original =
            map == twin->maps.bss
                ? links->original->maps.bss
                : bpf_object__find_map_by_name(links->original->obj, bpf_map__name(map));

        if (original)
            bpf_map__reuse_fd(map, bpf_map__fd(original));
    }
    return twin;
}

/* Gives its descriptor, or a negative errno. */
static int shared_program(struct kernel_links *links, struct bpf_program **program,
                          const char *name)
{
    if (*program)
        return bpf_program__fd(*program);

    struct in_kernel_bpf *twin = open_twin(links);
    if (!twin)
        return -errno;
    bpf_program__set_autoload(*program = bpf_object__find_program_by_name(twin->obj, name), true);
    return in_kernel_bpf__load(twin) ?: bpf_program__fd(*program);
}

static int keep_link(struct kernel_links *links, int link)
{
    if (link >= 0)
        g_array_append_val(links->links, link);
    return MIN(link, 0);
}

static uint64_t cookie_of(const struct function *function, int is_return)
{
    return function->site | (is_return ? COOKIE_RETURN : 0);
}

/* In each of these, returns come first: an entry that is seen must have its return seen too. */
static int attach_tracepoints(struct kernel_links *links, const struct function *function)
{
    const struct binding *binding = function->bindings->pdata[0];
    int program = shared_program(links, &links->tracepoints, "on_tracepoint"),
        error = MIN(program, 0);

    for (int is_return = function->return_method != RETURN_UNWATCHED; !error && is_return >= 0;
         is_return--) {
        struct perf_event_attr event = {.type = PERF_TYPE_TRACEPOINT,
                                        .config = binding->definition.tracepoints[is_return]};

        error = keep_link(links, link_perf_event(program, open_perf_event(event, 0),
                                                 cookie_of(function, is_return)));
    }
    return error;
}

static int attach_kprobes(struct kernel_links *links, const struct function *function)
{
    g_autofree char *type = NULL;

    if (!g_file_get_contents(KPROBE_TYPE_FILE, &type, NULL, NULL))
        return -EOPNOTSUPP;

    int program = shared_program(links, &links->kprobes, "on_kprobe"), error = MIN(program, 0);
    for (int is_return = function->return_method != RETURN_UNWATCHED; !error && is_return >= 0;
         is_return--) {
        struct perf_event_attr event = {.type = strtoul(type, NULL, 10),
                                        .config = is_return,
                                        .kprobe_func = (uint64_t)function->name};

        error = keep_link(links, link_perf_event(program, open_perf_event(event, 0),
                                                 cookie_of(function, is_return)));
    }
    return error;
}

/* These cost less than kprobes and miss no return, but each function needs its own programs. */
static int attach_trampolines(struct kernel_links *links, const struct function *function)
{
    struct in_kernel_bpf *twin = open_twin(links);
    int last = function->return_method != RETURN_UNWATCHED, error = 0;
    guint before = links->links->len;

    if (!twin)
        return -errno;

    struct bpf_program *programs[] = {twin->progs.on_fentry, twin->progs.on_fexit};
    for (int is_return = last; !error && is_return >= 0; is_return--)
        error = bpf_program__set_autoload(programs[is_return], true)
                    ?: bpf_program__set_attach_target(programs[is_return], 0, function->name);
    error = error ?: in_kernel_bpf__load(twin);
    for (int is_return = last; !error && is_return >= 0; is_return--) {
        LIBBPF_OPTS(bpf_link_create_opts, options,
                    .tracing.cookie = cookie_of(function, is_return));

        error = keep_link(links, bpf_link_create(bpf_program__fd(programs[is_return]), 0,
                                                 is_return ? BPF_TRACE_FEXIT : BPF_TRACE_FENTRY,
                                                 &options));
    }
    while (error && links->links->len > before)
        close(*ELEMENT(int, links->links, --links->links->len));
    return error;
}

static bool attach_function(struct kernel_links *links, const struct function *function)
{
    const struct binding *binding = function->bindings->pdata[0];

    if (function->kind != POINT_KERNEL) {
        int error = attach_tracepoints(links, function);

        return !error ||
               fail("the kernel refuses a probe on %s: %s; probes in user space may still work",
                    function->name, strerror(-error));
    }

    int error = binding->definition.signature && attach_trampolines(links, function) == 0
                    ? 0
                    : attach_kprobes(links, function);
    if (error == -EOPNOTSUPP)
        return fail("this kernel allows neither fentry on %s nor kprobes; probes in user space, "
                    "system calls and tracepoints still work",
                    function->name);
    return !error ||
           fail("the kernel refuses a probe on its function %s: %s; %s", function->name,
                strerror(-error),
                error == -EADDRNOTAVAIL ? "several functions have that name"
                : error == -EPERM ? "it may be locked down, and probes in user space still work"
                                  : "try one that it calls");
}

bool kernel_links_attach(struct kernel_links *links, struct tracer_bpf *original,
                         const struct plan *plan)
{
    *links = (struct kernel_links){
        original,
        keep_with(g_ptr_array_new_with_free_func((GDestroyNotify)in_kernel_bpf__destroy),
                  (GDestroyNotify)g_ptr_array_unref),
        .links = keep_array(sizeof(int))};
    FOR_EACH_POINTER (const struct function, function, plan->functions)
        if (!function->module && !attach_function(links, function))
            return false;
    FOR_EACH_POINTER (const struct contract, contract, plan->specification->contracts) {
        int program = contract->point.kind == POINT_WRITE
                          ? shared_program(links, &links->writes, "on_write")
                          : 0;

        if (program < 0)
            return fail("the kernel refused the program for watchpoints (%s); -v shows why",
                        strerror(-program));
    }
    return true;
}

uint64_t kernel_links_misses(const struct kernel_links *links)
{
    struct bpf_program *program;
    uint64_t misses = 0;

    FOR_EACH_POINTER (struct in_kernel_bpf, twin, links->objects) {
        bpf_object__for_each_program (program, twin->obj) {
            struct bpf_prog_info facts = {0};
            uint32_t size = sizeof(facts);

            bpf_obj_get_info_by_fd(bpf_program__fd(program), &facts, &size);
            misses += facts.recursion_misses;
        }
    }
    return misses;
}
