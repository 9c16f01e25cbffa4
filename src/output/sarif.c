#include "output/sarif.h"

#include "output/records.h"
#include "output/stored.h"
#include "output/text.h"

#define SCHEMA_URI                                                                                 \
    "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json"

/* The first two are objects, since jansson keeps their order. */
struct sarif {
    json_t *rules, *results, *notifications;
};

static json_t *kept(json_t *json)
{
    return keep_with(json, (GDestroyNotify)json_delete);
}

struct sarif *sarif_new()
{
    struct sarif sarif = {kept(json_object()), kept(json_object()), kept(json_array())};

    return KEEP_COPY(sarif);
}

G_GNUC_PRINTF(1, 2)
static json_t *message(const char *format, ...)
{
    g_autoptr(GString) text = g_string_new(NULL);
    va_list values;

    va_start(values, format);
    g_string_vprintf(text, format, values);
    va_end(values);
    /* These would be placeholders and links. */
    g_string_replace(text, "{", "{{", 0);
    g_string_replace(text, "}", "}}", 0);
    g_string_replace(text, "](", "] (", 0);
    return json_pack("{ss}", "text", text->str);
}

static char *path_to_uri(const char *path)
{
    g_autofree char *escaped = g_uri_escape_string(path, "/", false);

    return g_strconcat(*path == '/' ? "file://" : "", escaped, NULL);
}

/* A CI system finds a file by its path from the top of the checkout, where it runs the job. */
static json_t *physical_location(const char *path, int line)
{
    g_autofree char *whole = g_canonicalize_filename(path, NULL);
    const char *shown = short_path(whole);
    g_autofree char *uri = path_to_uri(shown);

    return json_pack("{s{ss ss*} so*}", "artifactLocation", "uri", uri, "uriBaseId",
                     *shown == '/' ? NULL : "SRCROOT", "region",
                     line > 0 ? json_pack("{si}", "startLine", line) : NULL);
}

static json_t *location(const json_t *record)
{
    struct code_place place = stored_place(record);
    bool has_module = place.module && strchr(place.module, '/');
    json_t *physical = place.file   ? physical_location(place.file, place.line)
                       : has_module ? physical_location(place.module, 0)
                                    : NULL;

    if (physical && !place.file)
        json_object_set_new(physical, "address",
                            json_pack("{sI}", "absoluteAddress", (json_int_t)place.offset));
    return json_pack(
        "{so* so*}", "physicalLocation", physical, "logicalLocations",
        place.function ? json_pack("[{ss ss}]", "name", place.function, "kind", "function") : NULL);
}

static json_t *declared_location(struct span span)
{
    int line = 1;

    for (uint32_t i = 0; i < span.start; i++)
        line += span.source->text[i] == '\n';
    return g_file_test(span.source->name, G_FILE_TEST_IS_REGULAR)
               ? json_pack("[{so}]", "physicalLocation", physical_location(span.source->name, line))
               : NULL;
}

static json_t *describe(const json_t *record)
{
    const json_t *buffer = json_object_get(record, "buffer");
    const char *name = text_in(buffer, "name"), *condition = text_in(record, "condition");

    if (buffer)
        return message("%s needs %lu bytes where %s%lu fit, in the %s buffer%s%s.",
                       text_in(record, "contract") ?: "", count_in(buffer, "need"),
                       g_strcmp0(text_in(buffer, "bound"), "exact") ? "at most " : "",
                       count_in(buffer, "room"), text_in(buffer, "region") ?: "", name ? " " : "",
                       name ?: "");
    if (text_in(record, "rule"))
        return message("%s raised a flag.", text_in(record, "rule"));
    return message("%s breaks '%s'%s%s", text_in(record, "contract") ?: "",
                   text_in(record, "check") ?: "", condition ? ": " : ".", condition ?: "");
}

static void add_places(json_t *result, const json_t *record)
{
    const json_t *buffer = json_object_get(record, "buffer"),
                 *origin =
                     json_object_get(buffer, "declared") ?: json_object_get(buffer, "allocated");
    json_auto_t *frames = json_array();
    json_t *frame;
    size_t i;

    if (json_object_get(record, "site"))
        json_object_set_new(result, "locations",
                            json_pack("[o]", location(json_object_get(record, "site"))));
    json_array_foreach (json_object_get(record, "stack"), i, frame)
        json_array_append_new(frames, json_pack("{so ss*}", "location", location(frame), "module",
                                                text_in(frame, "module")));
    if (json_array_size(frames))
        json_object_set_new(result, "stacks", json_pack("[{sO}]", "frames", frames));
    if (!origin)
        return;

    json_t *related = location(origin);
    json_object_set_new(related, "message",
                        message("The buffer is %s here.",
                                json_object_get(buffer, "declared") ? "declared" : "allocated"));
    json_object_set_new(result, "relatedLocations", json_pack("[o]", related));
}

/* Makes it of the first record. */
static json_t *result_for(struct sarif *sarif, const json_t *record)
{
    struct code_place site = stored_place(json_object_get(record, "site"));
    g_autofree char *rule = text_in(record, "rule")
                                ? g_strdup(text_in(record, "rule"))
                                : g_strjoin("/", text_in(record, "contract") ?: "",
                                            text_in(record, "check") ?: "", NULL);
    g_autofree char *key = g_strdup_printf("%s %lx %s", rule, site.offset, site.module ?: "");
    json_t *result = json_object_get(sarif->results, key);

    if (result)
        return result;
    if (!json_object_get(sarif->rules, rule))
        json_object_set_new(sarif->rules, rule,
                            json_pack("{ss so}", "id", rule, "shortDescription",
                                      message("%s", text_in(record, "condition") ?: rule)));
    result =
        json_pack("{ss ss so}", "ruleId", rule, "level", "warning", "message", describe(record));
    add_places(result, record);
    json_object_set_new(sarif->results, key, result);
    return result;
}

static json_t *add_occurrences(struct sarif *sarif, const json_t *record, uint64_t count)
{
    json_t *result = result_for(sarif, record);

    count += count_in(result, "occurrenceCount");
    if (count)
        json_object_set_new(result, "occurrenceCount", json_integer((json_int_t)count));
    /* A flag that lost rows may have caused is no error, unless it comes without that doubt too. */
    if (!json_is_true(json_object_get(record, "incomplete")))
        json_object_set_new(result, "level", json_string("error"));
    return result;
}

void sarif_add_violation(struct sarif *sarif, const json_t *record)
{
    add_occurrences(sarif, record, 0);
}

void sarif_add_flag(struct sarif *sarif, const json_t *record, struct span declaration)
{
    json_t *result = add_occurrences(sarif, record, 1);

    if (count_in(result, "occurrenceCount") == 1 && !json_object_get(result, "locations"))
        json_object_set_new(result, "locations", declared_location(declaration));
}

void sarif_add_summary(struct sarif *sarif, const json_t *record)
{
    json_t *site;
    size_t i;

    json_array_foreach (json_object_get(record, "by_site"), i, site)
        add_occurrences(sarif, site, count_in(site, "count"));
    for (int cause = 0; cause < LOSS_CAUSES; cause++) {
        const struct loss_description *loss = &loss_descriptions[cause];
        uint64_t count = count_in(json_object_get(record, "losses"), loss->key);

        if (count)
            json_array_append_new(sarif->notifications,
                                  json_pack("{ss so}", "level", "warning", "message",
                                            message("Lost: %s: %lu.", loss->text, count)));
    }
}

static json_t *values_of(json_t *object)
{
    json_t *values = json_array(), *value;
    const char *key;

    json_object_foreach (object, key, value)
        json_array_append(values, value);
    return values;
}

char *sarif_text(const struct sarif *sarif, int exit_status, bool is_successful)
{
    g_autofree char *here = g_get_current_dir();
    g_autofree char *folder = g_build_filename(here, "/", NULL);
    g_autofree char *root = path_to_uri(folder);
    json_t *driver = json_pack("{ss ss so}", "name", "contrace", "version", CONTRACE_VERSION,
                               "rules", values_of(sarif->rules));
    json_t *invocation = json_pack("{sb si sO}", "executionSuccessful", is_successful, "exitCode",
                                   exit_status, "toolExecutionNotifications", sarif->notifications);
    json_t *run = json_pack("{s{so} s[o] s{s{ss}} so}", "tool", "driver", driver, "invocations",
                            invocation, "originalUriBaseIds", "SRCROOT", "uri", root, "results",
                            values_of(sarif->results));
    json_auto_t *log =
        json_pack("{ss ss s[o]}", "$schema", SCHEMA_URI, "version", "2.1.0", "runs", run);
    g_autofree char *text = json_dumps(log, JSON_INDENT(2));

    return g_strconcat(text, "\n", NULL);
}
