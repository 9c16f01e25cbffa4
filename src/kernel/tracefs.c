#include "kernel/tracefs.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/mount.h>
#include <unistd.h>

#include "kernel/types.h"

static int open_tracefs()
{
    int mounted = open("/sys/kernel/tracing", O_PATH | O_CLOEXEC);

    if (mounted >= 0 && faccessat(mounted, "events", R_OK, 0) == 0)
        return mounted;
    close(mounted);

    int system = fsopen("tracefs", FSOPEN_CLOEXEC), root = -1;
    if (system >= 0 && fsconfig(system, FSCONFIG_CMD_CREATE, NULL, NULL, 0) == 0)
        root = fsmount(system, FSMOUNT_CLOEXEC, 0);
    root = root < 0 ? -errno : root;
    close(system);
    return root;
}

int tracefs()
{
    static int root;

    return root = root ?: open_tracefs();
}

/* The caller frees it. */
static char *read_entry(const char *group, const char *name, const char *entry)
{
    g_autofree char *path =
        g_strdup_printf("/proc/self/fd/%d/events/%s/%s/%s", tracefs(), group, name, entry);
    char *text;

    return g_file_get_contents(path, &text, NULL, NULL) ? text : g_strdup("");
}

uint32_t tracepoint_id(const char *group, const char *name)
{
    g_autofree char *text = read_entry(group, name, "id");

    return strtoul(text, NULL, 10);
}

static const struct type *base_type(const char *name)
{
    static const char *const spellings[][2] = {
        {"unsigned", "unsigned int"}, {"long", "long int"}, {"unsigned long", "long unsigned int"}};

    if (strcmp(name, "void") == 0 || strcmp(name, "char") == 0)
        return *name == 'v' ? &type_void : &type_char;
    for (size_t i = 0; i < G_N_ELEMENTS(spellings); i++)
        name = strcmp(name, spellings[i][0]) == 0 ? spellings[i][1] : name;
    return type_standard(name) ?: kernel_type(name);
}

/* A system call's fields all claim to be 8 bytes and unsigned, so the name of the type comes first.
 */
static const struct type *field_type(const char *written, uint64_t size, bool is_signed)
{
    g_autoptr(GRegex) noise =
        g_regex_new("\\b(const|volatile|__user)\\b|__attribute__\\(\\(.*\\)\\)|\\*", 0, 0, NULL);
    char *name = g_strstrip(keep(g_regex_replace_literal(noise, written, -1, 0, "", 0, NULL)));
    const struct type *type = base_type(name);

    if (!strchr(written, '*'))
        return type && type->size && type->size <= size ? type
                                                        : type_integer(name, size, is_signed);
    type = type ?: &type_void;
    for (const char *star = written; (star = strchr(star, '*')); star++)
        type = type_pointer_to(type);
    return type;
}

static uint64_t number_in(const GMatchInfo *match, const char *part)
{
    g_autofree char *digits = g_match_info_fetch_named(match, part);

    return strtoull(digits, NULL, 10);
}

static struct parameter read_field(const GMatchInfo *match)
{
    g_autofree char *type = g_match_info_fetch_named(match, "type"),
                    *length = g_match_info_fetch_named(match, "length");
    struct parameter field = {keep(g_match_info_fetch_named(match, "name")),
                              .location = LOCATION_STACK, .offset = number_in(match, "offset")};
    uint64_t size = number_in(match, "size");

    field.type = field_type(type, size, number_in(match, "signed"));
    if (*length)
        field.type = type_array_of(field.type, size / MAX(field.type->size, 1));
    if (g_str_has_prefix(type, "__data_loc ")) {
        field.location = LOCATION_RELATIVE_TEXT;
        field.type = type_pointer_to(strstr(type, " char[]") ? &type_char : &type_void);
    }
    return field;
}

struct signature *tracepoint_signature(const char *group, const char *name)
{
    g_autofree char *format = read_entry(group, name, "format");
    /* Fields like __buf_val are copies of a system call's arguments, and not for BPF. */
    g_autoptr(GRegex) field =
        g_regex_new("field:(?<type>[^;]*[ *])(?!common_|__\\w+_val;)"
                    "(?<name>\\w+)(?<length>\\[[^;]*\\]|);\\s*"
                    "offset:(?<offset>\\d+);\\s*size:(?<size>\\d+);\\s*signed:(?<signed>\\d)",
                    0, 0, NULL);
    g_autoptr(GMatchInfo) match = NULL;
    struct signature signature = {keep_array(sizeof(struct parameter)), .fixes_locations = true};

    for (g_regex_match(field, format, 0, &match); g_match_info_matches(match);
         g_match_info_next(match, NULL)) {
        struct parameter parameter = read_field(match);

        g_array_append_val(signature.parameters, parameter);
    }
    return KEEP_COPY(signature);
}

void suggest_tracepoint(const char *group, const char *prefix, struct suggestion *suggestion)
{
    g_autofree char *path = g_strdup_printf("/proc/self/fd/%d/events/%s", tracefs(), group ?: "");
    g_autoptr(GDir) entries = g_dir_open(path, 0, NULL);

    for (const char *name; entries && (name = g_dir_read_name(entries));)
        if (g_str_has_prefix(name, prefix))
            suggestion_consider(suggestion, keep(g_strdup(name + strlen(prefix))));
}
