#include "logs/json_walk.h"

#include <string.h>
#include <yajl/yajl_parse.h>

#define DEEPEST 2048
#define LONGEST_PATH 4096 /* of a member that can be picked */
#define MOST_REMEMBERED 4096

/* A path. Lines mostly repeat their members in order, so each knows which came next last time. */
struct path {
    const struct path *parent;
    struct path *successor;
    int slot;
    size_t key_length, length;
    char text[];
};

struct json_walk {
    struct member_picker picker;
    GHashTable *paths;  /* by parent and key */
    GPtrArray *passing; /* those that there is no room to remember */
    struct path *root, *overlong, *latest;

    yajl_handle parser;
    const char *text;
    size_t depth, hidden_depth; /* the second counts from the outermost array, whose insides are not
                                   looked at */
    struct {
        struct path *path;
        size_t start;
    } open[DEEPEST];
};

static const char *key_of(const struct path *path)
{
    return path->text + path->length - path->key_length;
}

static bool is_path(const struct path *path, const struct path *parent, const void *key,
                    size_t length)
{
    return path && path->parent == parent && path->key_length == length &&
           memcmp(key_of(path), key, length) == 0;
}

static guint hash_path(const void *path)
{
    return g_str_hash(((const struct path *)path)->text);
}

static gboolean are_same_paths(const void *left, const void *right)
{
    const struct path *path = right;

    return is_path(left, path->parent, key_of(path), path->key_length);
}

static struct path *find_path(struct json_walk *walk, const struct path *parent, const void *key,
                              size_t length)
{
    size_t prefix = parent->length + (parent != walk->root);

    if (prefix + length > LONGEST_PATH)
        return walk->overlong;
    struct path *path = g_malloc(sizeof(*path) + prefix + length + 1);

    *path = (struct path){parent, .key_length = length, prefix + length};
    *(char *)mempcpy(path->text, parent->text, parent->length) = walk->picker.separator;
    *(char *)mempcpy(path->text + prefix, key, length) = '\0';
    struct path *known = g_hash_table_lookup(walk->paths, path);

    if (known) {
        g_free(path);
        return walk->latest->successor = known;
    }
    path->slot = walk->picker.slot_of(walk->picker.context, path->text);
    if (g_hash_table_size(walk->paths) < MOST_REMEMBERED)
        g_hash_table_add(walk->paths, walk->latest->successor = path);
    else
        g_ptr_array_add(walk->passing, path);
    return path;
}

static int on_key(void *context, const unsigned char *key, size_t length)
{
    struct json_walk *walk = context;
    const struct path *parent = walk->open[walk->depth - 1].path;

    if (!walk->hidden_depth)
        walk->latest = is_path(walk->latest->successor, parent, key, length)
                           ? walk->latest->successor
                           : find_path(walk, parent, key, length);
    return true;
}

static int take(const struct json_walk *walk, const struct path *path, enum member_kind kind,
                const void *text, size_t length)
{
    if (!walk->hidden_depth && path->slot != NO_SLOT)
        walk->picker.take(walk->picker.context, path->slot, kind, text, length);
    return true;
}

static int on_null(void *walk)
{
    return take(walk, ((struct json_walk *)walk)->latest, MEMBER_NULL, "", 0);
}

static int on_truth(void *walk, int truth)
{
    const char *text = truth ? "true" : "false";

    return take(walk, ((struct json_walk *)walk)->latest, MEMBER_TRUTH, text, strlen(text));
}

static int on_number(void *walk, const char *text, size_t length)
{
    return take(walk, ((struct json_walk *)walk)->latest, MEMBER_NUMBER, text, length);
}

static int on_string(void *walk, const unsigned char *text, size_t length)
{
    return take(walk, ((struct json_walk *)walk)->latest, MEMBER_STRING, text, length);
}

static int open_nesting(struct json_walk *walk, bool is_array)
{
    if (walk->depth == DEEPEST)
        return false;
    walk->open[walk->depth].path = walk->latest;
    walk->open[walk->depth++].start = yajl_get_bytes_consumed(walk->parser) - 1;
    walk->hidden_depth += is_array || walk->hidden_depth;
    return true;
}

static int close_nesting(struct json_walk *walk, enum member_kind kind)
{
    size_t start = walk->open[--walk->depth].start;

    walk->hidden_depth -= walk->hidden_depth > 0;
    return take(walk, walk->open[walk->depth].path, kind, walk->text + start,
                yajl_get_bytes_consumed(walk->parser) - start);
}

static int on_object(void *walk)
{
    return open_nesting(walk, false);
}

static int on_array(void *walk)
{
    return open_nesting(walk, true);
}

static int on_object_end(void *walk)
{
    return close_nesting(walk, MEMBER_OBJECT);
}

static int on_array_end(void *walk)
{
    return close_nesting(walk, MEMBER_ARRAY);
}

struct json_walk *json_walk_new(struct member_picker picker)
{
    struct json_walk *walk = g_new0(struct json_walk, 1);

    walk->picker = picker;
    walk->paths = g_hash_table_new_full(hash_path, are_same_paths, g_free, NULL);
    walk->passing = g_ptr_array_new_with_free_func(g_free);
    walk->root = g_malloc0(sizeof(struct path) + 1);
    walk->root->slot = NO_SLOT;
    walk->overlong =
        g_memdup2(&(struct path){.slot = NO_SLOT, .length = LONGEST_PATH}, sizeof(struct path));
    return walk;
}

void json_walk_free(struct json_walk *walk)
{
    if (!walk)
        return;
    g_hash_table_unref(walk->paths);
    g_ptr_array_unref(walk->passing);
    g_free(walk->root);
    g_free(walk->overlong);
    g_free(walk);
}

static char *describe_error(const struct json_walk *walk, yajl_status status)
{
    if (status == yajl_status_client_canceled)
        return g_strdup_printf("it is nested more than %d deep", DEEPEST);
    unsigned char *error = yajl_get_error(walk->parser, false, NULL, 0);
    char *problem = g_strchomp(g_strdup((const char *)error));

    yajl_free_error(walk->parser, error);
    return problem;
}

size_t walk_object(struct json_walk *walk, const char *text, size_t length, char **problem)
{
    static const yajl_callbacks callbacks = {on_null,       on_truth,  NULL,        NULL,
                                             on_number,     on_string, on_object,   on_key,
                                             on_object_end, on_array,  on_array_end};

    walk->parser = yajl_alloc(&callbacks, NULL, walk);
    walk->text = text;
    walk->latest = walk->root;
    walk->depth = walk->hidden_depth = 0;
    yajl_config(walk->parser, yajl_allow_trailing_garbage, true);
    yajl_status status = yajl_parse(walk->parser, (const unsigned char *)text, length);
    size_t used =
        status == yajl_status_ok && !walk->depth ? yajl_get_bytes_consumed(walk->parser) : 0;

    *problem = status == yajl_status_ok ? NULL : describe_error(walk, status);
    yajl_free(walk->parser);
    if (walk->passing->len)
        g_ptr_array_set_size(walk->passing, 0);
    return used;
}
